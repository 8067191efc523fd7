warpmat_program(warpmat-opt warpmat_tile MLIROptLib MLIRTransforms)
