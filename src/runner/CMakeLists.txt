warpmat_part(runner USES warpmat_gpu warpmat_sim)
