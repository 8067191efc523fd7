warpmat_part(nvvm USES warpmat_target)
