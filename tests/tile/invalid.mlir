// RUN: warpmat-opt %s --split-input-file --verify-diagnostics --convert-tile-to-llvm=chip=sm_70

// expected-error @+1 {{its role is a, b or acc}}
func.func private @role(!tile.matrix<16x16xf16, c>)

// -----
// expected-error @+1 {{a tile cannot hold 'i1'}}
func.func private @element(!tile.matrix<16x16xi1, a>)

// -----
func.func @shapes(%a: !tile.matrix<16x8xf16, a>, %b: !tile.matrix<16x8xf16, b>) {
  // expected-error @+1 {{16x8 times 16x8 does not make 16x8}}
  %d = tile.mma %a, %b : !tile.matrix<16x8xf16, a>, !tile.matrix<16x8xf16, b>
  return
}

// -----
func.func @roles(%a: !tile.matrix<8x8xf16, a>) {
  // expected-error @+1 {{tile.cast changes a role}}
  %d = tile.mma %a, %a : !tile.matrix<8x8xf16, a>, !tile.matrix<8x8xf16, a>
  return
}

// -----
func.func @types(%a: !tile.matrix<8x8xf16, a>, %b: !tile.matrix<8x8xbf16, b>) {
  // expected-error @+1 {{no chip multiplies f16 by bf16}}
  %d = tile.mma %a, %b : !tile.matrix<8x8xf16, a>, !tile.matrix<8x8xbf16, b>
  return
}

// -----
func.func @rows(%m: memref<256xf16>, %i: index) {
  // expected-error @+1 {{need a `stride`}}
  %t = tile.load %m[%i] : memref<256xf16> -> !tile.matrix<8x8xf16, a>
  return
}

// -----
func.func @effects(%t: !tile.matrix<8x8xf32, acc>, %m: memref<f32>) {
  %u = tile.map(%t) : (!tile.matrix<8x8xf32, acc>) -> !tile.matrix<8x8xf32, acc> {
  ^bb0(%x: f32):
    // expected-error @+1 {{may only compute and read scalars}}
    memref.store %x, %m[] : memref<f32>
    tile.yield %x : f32
  }
  return
}

// -----
func.func @lengths(%t: !tile.matrix<8x8xf32, acc>) {
  // expected-error @+1 {{only in the length of a row}}
  %u = tile.reduce add per row %t : !tile.matrix<8x8xf32, acc> -> !tile.matrix<1x8xf32, acc>
  return
}

// -----
func.func @index(%t: !tile.matrix<16x16xf32, acc>) {
  %i = arith.constant 8 : index
  // expected-error @+1 {{a lane of sm_70 owns 8 elements}}
  %x = tile.extract %t[%i] : !tile.matrix<16x16xf32, acc> -> f32
  return
}
