warpmat_part(target USES warpmat_support)
