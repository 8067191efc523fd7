// Kernels without matrices, whose threads each leave one number in `out`.
#include <cstdint>

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" {

/// Integer and floating-point arithmetic in a loop.
__global__ void arithmetic(float* out, int rounds) {
  uint32_t state = thread();
  float sum = 0;
  for (int i = 0; i < rounds; ++i) {
    state = state * 1664525 + 1013904223;
    state ^= state >> 15;
    sum = fmaf(sum, 0.5f, static_cast<float>(state & 0xff));
  }
  out[thread()] = sum;
}

/// The length of a Collatz sequence: lanes part at every step, and leave the loop one by one.
__global__ void collatz(int* out) {
  int steps = 0;
  for (uint64_t n = thread() + 1; n != 1; ++steps) {
    if (n % 2 == 0) {
      for (n /= 2; n % 2 == 0; n /= 2) ++steps;
    } else {
      n = 3 * n + 1;
    }
  }
  out[thread()] = steps;
}

__global__ void saxpy(float* out, const float* x, float a) { out[thread()] += a * x[thread()]; }

/// A square product through tiles in shared memory, by blocks of 16 by 16.
__global__ void tiled_product(float* out, const float* a, const float* b, int n) {
  __shared__ float left[16][16], right[16][16];
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, col = blockIdx.x * 16 + x;
  float sum = 0;
  for (int first = 0; first < n; first += 16) {
    left[y][x] = a[row * n + first + x];
    right[y][x] = b[(first + y) * n + col];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  out[row * n + col] = sum;
}
}
