warpmat_program(warpmat-compare warpmat_runner)
