// What CUDA C++ makes of a thread's own life, and of its life among others. Each kernel leaves one
// number for each thread.
#include <cassert>
#include <cstdio>

#include <cooperative_groups.h>

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

__constant__ int primes[] = {2, 3, 5, 7, 11};
__device__ const int* third_prime = primes + 2;

__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ __noinline__ int twice(int n) { return 2 * n; }

struct Numbers {
  char tag;
  alignas(16) int values[6];
};

__device__ __noinline__ int spoil(Numbers copy, int at) {
  copy.values[at] = 100;
  return copy.values[0] + copy.values[5] + copy.tag;
}

__device__ __noinline__ void bump(int* anywhere) { *anywhere += 1; }

extern "C" {

__global__ void calls(int* out) {
  int (*const functions[])(int) = {fibonacci, twice};
  out[thread()] = functions[thread() / 3 % 2](thread() % 12);
}

__global__ void by_value(int* out) {
  const Numbers numbers{1, {thread(), 1, 2, 3, 4, 5}};
  out[thread()] = 1000 * spoil(numbers, thread() % 6) + numbers.values[thread() % 6];
}

__global__ void spaces(int* out) {
  __shared__ int shared[64];
  int own = *third_prime;
  int& chosen = thread() % 3 == 0 ? own : thread() % 3 == 1 ? shared[threadIdx.x] : out[thread()];
  shared[threadIdx.x] = primes[thread() % 5];
  bump(&chosen);
  out[thread()] = chosen;
}

__global__ void lanes(int* out) {
  const int t = thread();
  int value = __shfl_up_sync(~0U, t, 3, 8) + 1000 * __shfl_sync(~0U, t, 21, 16);
  const unsigned odd = __ballot_sync(~0U, t % 2);
  if (t % 2) {
    value += __reduce_add_sync(odd, t) + __all_sync(odd, t % 2);
  } else {
    value += __popc(__match_any_sync(~odd, t % 3)) + __shfl_xor_sync(~odd, t, 2);
  }
  out[t] = value;
}

/// The lanes of one warp take a lock in turn, which needs each to be scheduled by itself.
__global__ void lock(int* out) {
  __shared__ int is_taken, count;
  if (threadIdx.x == 0) is_taken = count = 0;
  __syncthreads();
  while (atomicCAS(&is_taken, 0, 1) != 0) {
  }
  count += threadIdx.x;
  __threadfence_block();
  atomicExch(&is_taken, 0);
  out[thread()] = __syncthreads_count(threadIdx.x % 4 == 0);
  out[thread()] += count;
}

/// Each block waits for the one before it.
__global__ void chain(volatile int* out) {
  int before = 0;
  while (blockIdx.x > 0 && before == 0) before = out[thread() - blockDim.x];
  out[thread()] = before + 1;
}

__global__ void named_barrier(int* out) {
  __shared__ int passed[32];
  if (threadIdx.x >= 32) {
    passed[threadIdx.x - 32] = thread();
    asm volatile("bar.arrive 3, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 3, 64;" ::: "memory");
    out[thread()] = passed[31 - threadIdx.x];
  }
}

__global__ void __cluster_dims__(2) neighbours(int* out) {
  __shared__ int own[64];
  const auto cluster = cooperative_groups::this_cluster();
  own[threadIdx.x] = thread();
  cluster.sync();
  out[thread()] = cluster.map_shared_rank(own, cluster.block_rank() ^ 1)[threadIdx.x];
  cluster.sync();
}

__global__ void whole_grid(int* out) {
  const auto grid = cooperative_groups::this_grid();
  for (int round = 0; round < 3; ++round) {
    const int next = out[(thread() + blockDim.x) % grid.size()];
    grid.sync();
    out[thread()] = round == 0 ? thread() : next;
    grid.sync();
  }
}

__global__ void packed(int* out) {
  const unsigned a = thread() * 0x01020305U, b = 0x80407f01;
  out[thread()] = __vabsdiffu4(a, b) ^ __vaddss2(a, b) ^ __vcmpgts4(a, b) ^ __vsadu4(a, b);
}

__global__ void prints(int* out) {
  if (threadIdx.x == 33) printf("%d|%-4s|%5.2f|%llx|%c%%\n", thread(), "ab", 0.5, 1ULL << 40, 'z');
  assert(out[thread()] == 0);
}
}
