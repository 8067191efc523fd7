// Causal attention, O = softmax(Q * K^T / sqrt(64)) * V, for one head of 64 features in bf16.
//
// It shows what the tile dialect has beyond gpu.subgroup_mma_*: bf16, a sequence of any length,
// reductions along rows, and a result that becomes a factor without passing through memory.
// A block is one warp, and owns 16 queries. For a sequence of N, launch N / 16 blocks, rounded up:
//
//     warpmat run examples/attention.mlir -t sm_80 --grid 7 --block 32 Q.npy K.npy V.npy O.npy --save 3=R.npy

!sequence = memref<?x64xbf16>
!result = memref<?x64xf32>
!queries = !tile.matrix<16x64xbf16, a>
!keys = !tile.matrix<64x32xbf16, b>
!values = !tile.matrix<32x64xbf16, b>
!scores = !tile.matrix<16x32xf32, acc>
!rounded = !tile.matrix<16x32xbf16, acc>
!weights = !tile.matrix<16x32xbf16, a>
!sums = !tile.matrix<16x64xf32, acc>

gpu.module @kernels {
  gpu.func @attention(%Q: !sequence, %K: !sequence, %V: !sequence, %O: !result) kernel {
    %c0 = arith.constant 0 : index
    %c16 = arith.constant 16 : index
    %c32 = arith.constant 32 : index
    %c64 = arith.constant 64 : index
    %zero = arith.constant 0.0 : f32
    %lowest = arith.constant 0xFF800000 : f32
    %scale = arith.constant 0.18033688 : f32  // log2(e) / sqrt(64), for exp2

    %length = memref.dim %Q, %c0 : !sequence
    %block = gpu.block_id x
    %first = arith.muli %block, %c16 : index
    %end = arith.addi %first, %c16 : index
    %queries_left = arith.subi %length, %first : index
    %q = tile.load %Q[%first, %c0] extent(%queries_left, %c64) : !sequence -> !queries

    // Keys come 32 at a time. Each row keeps its highest score so far, and relative to that the sum
    // of its weights and its weighted sum of values.
    %no_score = tile.splat %lowest : f32 -> !scores
    %nothing = tile.splat %zero : f32 -> !sums
    %final:3 = scf.for %key = %c0 to %end step %c32
        iter_args(%top = %no_score, %total = %nothing, %sum = %nothing) -> (!scores, !sums, !sums) {
      %keys_left = arith.subi %length, %key : index
      %k = tile.load %K[%key, %c0] extent(%c64, %keys_left) {transpose} : !sequence -> !keys
      %v = tile.load %V[%key, %c0] extent(%keys_left, %c64) : !sequence -> !values

      // A query sees no key that comes after it.
      %products = tile.mma %q, %k : !queries, !keys
      %scores = tile.map(%products) : (!scores) -> !scores {
      ^bb0(%product: f32, %row: index, %col: index):
        %i = arith.addi %first, %row : index
        %j = arith.addi %key, %col : index
        %is_seen = arith.cmpi sle, %j, %i : index
        %scaled = arith.mulf %product, %scale : f32
        %score = arith.select %is_seen, %scaled, %lowest : f32
        tile.yield %score : f32
      }

      %top_here = tile.reduce max per row %scores : !scores -> !scores
      %new_top = tile.map(%top, %top_here) : (!scores, !scores) -> !scores {
      ^bb0(%x: f32, %y: f32):
        %higher = arith.maxnumf %x, %y : f32
        tile.yield %higher : f32
      }
      %weights = tile.map(%scores, %new_top) : (!scores, !scores) -> !scores {
      ^bb0(%score: f32, %highest: f32):
        %below = arith.subf %score, %highest : f32
        %weight = math.exp2 %below : f32
        tile.yield %weight : f32
      }

      // What was summed before fades by as much as the highest score has risen.
      %fading = tile.map(%top, %new_top) : (!scores, !scores) -> !scores {
      ^bb0(%old: f32, %new: f32):
        %below = arith.subf %old, %new : f32
        %factor = math.exp2 %below : f32
        tile.yield %factor : f32
      }
      %fade = tile.reduce max per row %fading : !scores -> !sums
      %total_here = tile.reduce add per row %weights : !scores -> !sums
      %new_total = tile.map(%total, %fade, %total_here) : (!sums, !sums, !sums) -> !sums {
      ^bb0(%old: f32, %factor: f32, %more: f32):
        %new = math.fma %old, %factor, %more : f32
        tile.yield %new : f32
      }
      %faded = tile.map(%sum, %fade) : (!sums, !sums) -> !sums {
      ^bb0(%old: f32, %factor: f32):
        %new = arith.mulf %old, %factor : f32
        tile.yield %new : f32
      }

      %rounded = tile.map(%weights) : (!scores) -> !rounded {
      ^bb0(%weight: f32):
        %short = arith.truncf %weight : f32 to bf16
        tile.yield %short : bf16
      }
      %p = tile.cast %rounded : !rounded -> !weights
      %new_sum = tile.mma %p, %v, %faded : !weights, !values, !sums
      scf.yield %new_top, %new_total, %new_sum : !scores, !sums, !sums
    }

    %o = tile.map(%final#2, %final#1) : (!sums, !sums) -> !sums {
    ^bb0(%sum: f32, %total: f32):
      %mean = arith.divf %sum, %total : f32
      tile.yield %mean : f32
    }
    tile.store %o, %O[%first, %c0] extent(%queries_left, %c64) : !sums, !result
    gpu.return
  }
}
