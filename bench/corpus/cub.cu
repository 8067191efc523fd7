// CUB's block-wide algorithms. KERNEL names one of the functions.
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>

constexpr int threads = 128, items = 8;

template <class Algorithm>
__device__ Algorithm with_storage() {
  __shared__ typename Algorithm::TempStorage storage;
  return Algorithm(storage);
}

/// Loads a tile, lets `change` work on each thread's items, and stores it.
template <class T, class Change>
__device__ void tile(const void* in, void* out, int n, Change change) {
  T own[items];
  const int first = blockIdx.x * threads * items;
  with_storage<cub::BlockLoad<T, threads, items, cub::BLOCK_LOAD_WARP_TRANSPOSE>>().Load(
      static_cast<const T*>(in) + first, own, n - first, T());
  change(own);
  with_storage<cub::BlockStore<T, threads, items, cub::BLOCK_STORE_WARP_TRANSPOSE>>().Store(
      static_cast<T*>(out) + first, own, n - first);
}

template <class T>
__device__ void radix_sort(const void* in, void* out, int n) {
  tile<T>(in, out, n,
          [](auto& own) { with_storage<cub::BlockRadixSort<T, threads, items>>().Sort(own); });
}

template <class T>
__device__ void merge_sort(const void* in, void* out, int n) {
  tile<T>(in, out, n, [](auto& own) {
    with_storage<cub::BlockMergeSort<T, threads, items>>().Sort(own,
                                                                [](T a, T b) { return a < b; });
  });
}

template <class T>
__device__ void scan(const void* in, void* out, int n) {
  tile<T>(in, out, n,
          [](auto& own) { with_storage<cub::BlockScan<T, threads>>().InclusiveSum(own, own); });
}

template <class T>
__device__ void reduce(const void* in, void* out, int n) {
  T sum = 0;
  for (int i = blockIdx.x * threads + threadIdx.x; i < n; i += gridDim.x * threads)
    sum += static_cast<const T*>(in)[i];
  sum = with_storage<cub::BlockReduce<T, threads>>().Sum(sum);
  if (threadIdx.x == 0) atomicAdd(static_cast<T*>(out), sum);
}

template <class T>
__device__ void histogram(const void* in, void* out, int) {
  __shared__ unsigned counts[256];
  T own[items];
  cub::LoadDirectStriped<threads>(threadIdx.x, static_cast<const T*>(in), own);
  with_storage<cub::BlockHistogram<T, threads, items, 256>>().Histogram(own, counts);
  __syncthreads();
  for (int i = threadIdx.x; i < 256; i += threads) static_cast<unsigned*>(out)[i] = counts[i];
}

extern "C" __global__ void __launch_bounds__(threads)
    kernel(const void* in, const void*, void* out, int n) {
  KERNEL(in, out, n);
}
