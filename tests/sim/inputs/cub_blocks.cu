// CUB's block primitives. Each block of 128 threads works on 512 numbers of its own.
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>

constexpr int threads = 128, each = 4;

template <class Primitive, class Apply>
__device__ void in_place(int* data, Apply apply) {
  using Load = cub::BlockLoad<int, threads, each, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Store = cub::BlockStore<int, threads, each, cub::BLOCK_STORE_TRANSPOSE>;
  __shared__ union {
    typename Load::TempStorage load;
    typename Primitive::TempStorage primitive;
    typename Store::TempStorage store;
  } room;
  int items[each];
  data += blockIdx.x * threads * each;
  Load(room.load).Load(data, items);
  __syncthreads();
  apply(Primitive(room.primitive), items);
  __syncthreads();
  Store(room.store).Store(data, items);
}

template <cub::BlockScanAlgorithm algorithm>
__device__ void scan(int* data) {
  in_place<cub::BlockScan<int, threads, algorithm>>(
      data, [](auto block, auto& items) { block.InclusiveSum(items, items); });
}

template <cub::BlockReduceAlgorithm algorithm>
__device__ void reduce(int* data) {
  in_place<cub::BlockReduce<int, threads, algorithm>>(
      data, [](auto block, auto& items) { items[0] = block.Sum(items); });
}

template <cub::BlockHistogramAlgorithm algorithm>
__device__ void histogram(int* data) {
  __shared__ int bins[threads * each];
  in_place<cub::BlockHistogram<int, threads, each, threads * each, algorithm>>(
      data, [](auto block, auto& items) {
        block.Histogram(items, bins);
        __syncthreads();
        for (int i = 0; i < each; ++i) items[i] = bins[threadIdx.x * each + i];
      });
}

extern "C" {

__global__ void scan_raking(int* data) { scan<cub::BLOCK_SCAN_RAKING>(data); }
__global__ void scan_warps(int* data) { scan<cub::BLOCK_SCAN_WARP_SCANS>(data); }
__global__ void reduce_raking(int* data) { reduce<cub::BLOCK_REDUCE_RAKING>(data); }
__global__ void reduce_warps(int* data) { reduce<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(data); }
__global__ void histogram_atomic(int* data) { histogram<cub::BLOCK_HISTO_ATOMIC>(data); }
__global__ void histogram_sort(int* data) { histogram<cub::BLOCK_HISTO_SORT>(data); }

__global__ void sort_radix(int* data) {
  in_place<cub::BlockRadixSort<int, threads, each>>(
      data, [](auto block, auto& items) { block.Sort(items); });
}

__global__ void sort_merge(int* data) {
  in_place<cub::BlockMergeSort<int, threads, each>>(
      data, [](auto block, auto& items) { block.Sort(items, [](int a, int b) { return a < b; }); });
}
}
