// RUN: warpmat-opt %s | warpmat-opt --convert-tile-to-llvm=chip=sm_80 | FileCheck %s

// CHECK-LABEL: @lowered
func.func @lowered(%p: !llvm.ptr) {
  // CHECK: llvm.getelementptr
  // CHECK: llvm.load {{.*}} {alignment = 8 : i64} : !llvm.ptr -> vector<2xi32>
  %pair = tile.read %p + 16 align 8 : (!llvm.ptr) -> vector<2xi32>
  // CHECK-COUNT-2: llvm.extractelement
  %words:2 = tile.split %pair : (vector<2xi32>) -> (i32, i32)
  // CHECK: llvm.call_intrinsic "llvm.sadd.with.overflow"{{.*}} -> !llvm.struct<(i32, i1)>
  // CHECK-COUNT-2: llvm.extractvalue
  %sum:2 = tile.call "llvm.sadd.with.overflow"(%words#0, %words#1) : (i32, i32) -> (i32, i1)
  // CHECK: llvm.inline_asm {{.*}}"not.b32 $0, $1;", "=r,r"
  %flipped = tile.assembly "not.b32 $0, $1;", "=r,r"(%words#1) : (i32) -> i32
  // CHECK-COUNT-2: llvm.insertvalue
  %both = tile.join %sum#0, %flipped : (i32, i32) -> !llvm.array<2 x i32>
  // CHECK-NEXT: llvm.store
  tile.write %both, %p + 0 align 4 : !llvm.array<2 x i32>, !llvm.ptr
  return
}
