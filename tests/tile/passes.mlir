// RUN: warpmat-opt %s --convert-gpu-to-tile --convert-vector-to-tile | FileCheck %s --check-prefix=TILE
// RUN: warpmat-opt %s --convert-gpu-to-tile --convert-vector-to-tile --convert-tile-to-llvm="chip=sm_80 family=wmma" \
// RUN:   | tee %t | FileCheck %s --check-prefix=WMMA
// RUN: mlir-opt %t --gpu-lower-to-nvvm-pipeline="cubin-chip=sm_80 cubin-features=+ptx78 cubin-format=isa" \
// RUN:   | FileCheck %s --check-prefix=STOCK
// RUN: warpmat-opt %s --lower-device-code=chip=gfx942 | FileCheck %s --check-prefix=MFMA

!a = !gpu.mma_matrix<16x16xf16, "AOp">
!b = !gpu.mma_matrix<16x16xf16, "BOp">
!c = !gpu.mma_matrix<16x16xf32, "COp">

gpu.module @kernels {
  // TILE-LABEL: @subgroup
  // TILE: %[[A:.*]] = tile.load {{.*}} stride %c16 : {{.*}} -> !tile.matrix<16x16xf16, a>
  // TILE: %[[B:.*]] = tile.load {{.*}} {transpose} : {{.*}} -> !tile.matrix<16x16xf16, b>
  // TILE: %[[C:.*]] = tile.splat
  // TILE: %[[D:.*]] = tile.mma %[[A]], %[[B]], %[[C]]
  // TILE: %[[E:.*]] = tile.map(%[[D]])
  // TILE: arith.negf
  // TILE: tile.store %[[E]]
  // WMMA-LABEL: @subgroup
  // WMMA: nvvm.wmma.load {{.*}}frag = #nvvm.mma_frag<a>, k = 16 : i32, layout = #nvvm.mma_layout<row>
  // WMMA: nvvm.wmma.load {{.*}}frag = #nvvm.mma_frag<b>, k = 16 : i32, layout = #nvvm.mma_layout<col>
  // WMMA: nvvm.wmma.mma {{.*}}layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>
  // WMMA: nvvm.wmma.store
  // STOCK: wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32
  // MFMA: llvm.func amdgpu_kernelcc @subgroup
  // MFMA: rocdl.mfma.f32.16x16x16f16
  gpu.func @subgroup(%X: memref<16x16xf16>, %Y: memref<16x16xf32>, %value: f32) kernel {
    %i = arith.constant 0 : index
    %a = gpu.subgroup_mma_load_matrix %X[%i, %i] {leadDimension = 16 : index} : memref<16x16xf16> -> !a
    %b = gpu.subgroup_mma_load_matrix %X[%i, %i] {leadDimension = 16 : index, transpose} : memref<16x16xf16> -> !b
    %c = gpu.subgroup_mma_constant_matrix %value : !c
    %d = gpu.subgroup_mma_compute %a, %b, %c : !a, !b -> !c
    %e = gpu.subgroup_mma_elementwise negatef %d : (!c) -> !c
    gpu.subgroup_mma_store_matrix %e, %Y[%i, %i] {leadDimension = 16 : index} : !c, memref<16x16xf32>
    gpu.return
  }

  // TILE-LABEL: @contract
  // TILE-NOT: vector
  // TILE: tile.mma
  // TILE-NOT: vector
  gpu.func @contract(%X: memref<16x16xf16>, %pad: f16) kernel {
    %i = arith.constant 0 : index
    %x = vector.transfer_read %X[%i, %i], %pad {in_bounds = [true, true]} : memref<16x16xf16>, vector<16x16xf16>
    %y = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                                           affine_map<(m, n, k) -> (m, n)>],
                          iterator_types = ["parallel", "parallel", "reduction"]}
        %x, %x, %x : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
    vector.transfer_write %y, %X[%i, %i] {in_bounds = [true, true]} : vector<16x16xf16>, memref<16x16xf16>
    gpu.return
  }
}
