// C += A * B on the matrix unit: 256x256 matrices of f16, summed in f32.
//
// A block is one warp of 32 threads, and owns a 32x32 square of C, which it holds as four tiles.
// So each tile that it loads serves two products. Launch it as
//
//     warpmat run examples/matmul.mlir -t sm_90 --grid 8,8 --block 32 A.npy B.npy C.npy --save 2=D.npy

!input = memref<256x256xf16>
!output = memref<256x256xf32>
!a = !gpu.mma_matrix<16x16xf16, "AOp">
!b = !gpu.mma_matrix<16x16xf16, "BOp">
!sum = !gpu.mma_matrix<16x16xf32, "COp">

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @matmul(%A: !input, %B: !input, %C: !output) kernel {
      %c0 = arith.constant 0 : index
      %c16 = arith.constant 16 : index
      %c32 = arith.constant 32 : index
      %c256 = arith.constant 256 : index

      // The tiles start in rows i0 and i1, and in columns j0 and j1.
      %x = gpu.block_id x
      %y = gpu.block_id y
      %i0 = arith.muli %y, %c32 : index
      %j0 = arith.muli %x, %c32 : index
      %i1 = arith.addi %i0, %c16 : index
      %j1 = arith.addi %j0, %c16 : index

      %c00 = gpu.subgroup_mma_load_matrix %C[%i0, %j0] {leadDimension = 256 : index} : !output -> !sum
      %c01 = gpu.subgroup_mma_load_matrix %C[%i0, %j1] {leadDimension = 256 : index} : !output -> !sum
      %c10 = gpu.subgroup_mma_load_matrix %C[%i1, %j0] {leadDimension = 256 : index} : !output -> !sum
      %c11 = gpu.subgroup_mma_load_matrix %C[%i1, %j1] {leadDimension = 256 : index} : !output -> !sum

      // The sums stay in registers while k runs along the rows of A and down the columns of B.
      %d:4 = scf.for %k = %c0 to %c256 step %c16
          iter_args(%s00 = %c00, %s01 = %c01, %s10 = %c10, %s11 = %c11) -> (!sum, !sum, !sum, !sum) {
        %a0 = gpu.subgroup_mma_load_matrix %A[%i0, %k] {leadDimension = 256 : index} : !input -> !a
        %a1 = gpu.subgroup_mma_load_matrix %A[%i1, %k] {leadDimension = 256 : index} : !input -> !a
        %b0 = gpu.subgroup_mma_load_matrix %B[%k, %j0] {leadDimension = 256 : index} : !input -> !b
        %b1 = gpu.subgroup_mma_load_matrix %B[%k, %j1] {leadDimension = 256 : index} : !input -> !b
        %t00 = gpu.subgroup_mma_compute %a0, %b0, %s00 : !a, !b -> !sum
        %t01 = gpu.subgroup_mma_compute %a0, %b1, %s01 : !a, !b -> !sum
        %t10 = gpu.subgroup_mma_compute %a1, %b0, %s10 : !a, !b -> !sum
        %t11 = gpu.subgroup_mma_compute %a1, %b1, %s11 : !a, !b -> !sum
        scf.yield %t00, %t01, %t10, %t11 : !sum, !sum, !sum, !sum
      }

      gpu.subgroup_mma_store_matrix %d#0, %C[%i0, %j0] {leadDimension = 256 : index} : !sum, !output
      gpu.subgroup_mma_store_matrix %d#1, %C[%i0, %j1] {leadDimension = 256 : index} : !sum, !output
      gpu.subgroup_mma_store_matrix %d#2, %C[%i1, %j0] {leadDimension = 256 : index} : !sum, !output
      gpu.subgroup_mma_store_matrix %d#3, %C[%i1, %j1] {leadDimension = 256 : index} : !sum, !output
      gpu.return
    }
  }
}
