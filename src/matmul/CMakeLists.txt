warpmat_part(matmul USES warpmat_tile)
