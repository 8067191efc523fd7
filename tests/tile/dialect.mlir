// RUN: warpmat-opt %s | warpmat-opt | FileCheck %s
// RUN: warpmat-opt %s --emit-bytecode | warpmat-opt | FileCheck %s

// CHECK-LABEL: @access
func.func @access(%m: memref<?x?xbf16>, %i: index) {
  // CHECK: tile.load %arg0[%arg1, %arg1] stride %arg1 extent(%arg1, %arg1) {transpose} : memref<?x?xbf16> -> !tile.matrix<5x7xbf16, b>
  %t = tile.load %m[%i, %i] stride %i extent(%i, %i) {transpose} : memref<?x?xbf16> -> !tile.matrix<5x7xbf16, b>
  // CHECK: tile.store %0, %arg0[%arg1, %arg1] : !tile.matrix<5x7xbf16, b>, memref<?x?xbf16>
  tile.store %t, %m[%i, %i] : !tile.matrix<5x7xbf16, b>, memref<?x?xbf16>
  return
}

// The uses of the products parse only if these are their types.
// CHECK-LABEL: @inference
func.func @inference(%a: !tile.matrix<32x64xsi4, a>, %b: !tile.matrix<64x8xui4, b>,
                     %x: !tile.matrix<8x4xf8E5M2, a>, %y: !tile.matrix<4x2xf4E2M1FN, b>)
    -> (!tile.matrix<32x8xi32, acc>, !tile.matrix<8x1xf32, acc>) {
  %c = tile.mma %a, %b : !tile.matrix<32x64xsi4, a>, !tile.matrix<64x8xui4, b>
  %z = tile.mma %x, %y : !tile.matrix<8x4xf8E5M2, a>, !tile.matrix<4x2xf4E2M1FN, b>
  // CHECK: tile.reduce max per row %1 : !tile.matrix<8x2xf32, acc> -> !tile.matrix<8x1xf32, acc>
  %top = tile.reduce max per row %z : !tile.matrix<8x2xf32, acc> -> !tile.matrix<8x1xf32, acc>
  return %c, %top : !tile.matrix<32x8xi32, acc>, !tile.matrix<8x1xf32, acc>
}
