// Kernels as people write them by hand, most of them on libdevice. KERNEL names one.
#include <mma.h>

#define ARGUMENTS \
  const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ out, int n

__device__ inline int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ inline void saxpy(ARGUMENTS) {
  if (const int i = thread_number(); i < n) out[i] = 2 * a[i] + b[i];
}

__device__ inline void black_scholes(ARGUMENTS) {
  for (int i = thread_number(); i < n; i += gridDim.x * blockDim.x) {
    const float price = a[i] + 1, strike = b[i] + 1, years = a[n + i] + 0.25f,
                spread = 0.3f * sqrtf(years);
    const float d = (logf(price / strike) + 0.065f * years) / spread;
    out[i] = price * normcdff(d) - strike * expf(-0.02f * years) * normcdff(d - spread);
  }
}

__device__ inline void trigonometry(ARGUMENTS) {
  const int i = thread_number();
  out[i] = sinf(1e6f * a[i]) * cosf(b[i]) + tanf(a[i]) + atan2f(a[i], b[i]) + powf(a[i], b[i] * n);
}

__device__ inline void special_functions(ARGUMENTS) {
  const int i = thread_number();
  const double x = 20.0 * a[i], y = b[i];
  out[i] = lgamma(x) + tgamma(y + 1) + erfinv(y) + j0(x) + y1(x + 1) + pow(x, y) + cbrt(x + n);
}

__device__ inline void bodies(ARGUMENTS) {
  __shared__ float4 others[128];
  const auto* all = reinterpret_cast<const float4*>(a);
  const float4 own = all[thread_number()];
  float4 pull = reinterpret_cast<const float4*>(b)[thread_number()];
  for (int first = 0; first < n; first += 128) {
    others[threadIdx.x] = all[first + threadIdx.x];
    __syncthreads();
#pragma unroll 8
    for (const float4& other : others) {
      const float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
      const float near = rsqrtf(x * x + y * y + z * z + 0.01f),
                  force = other.w * near * near * near;
      pull.x += x * force, pull.y += y * force, pull.z += z * force;
    }
    __syncthreads();
  }
  reinterpret_cast<float4*>(out)[thread_number()] = pull;
}

__device__ inline void stencil(ARGUMENTS) {
  const int x = thread_number() % n + 2;
  for (int y = 2; y < n - 2; ++y) {
    float sum = 0;
    for (int dy = -2; dy <= 2; ++dy) {
      for (int dx = -2; dx <= 2; ++dx)
        sum += b[(dy + 2) * 5 + dx + 2] * a[(y + dy) * (n + 4) + x + dx];
    }
    out[y * (n + 4) + x] = sum;
  }
}

__device__ inline void tiled_product(ARGUMENTS) {
  __shared__ float left[8][16], right[16][16];
  const int x = threadIdx.x % 16, y = threadIdx.x / 16, row = blockIdx.y * 8 + y,
            column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int first = 0; first < n; first += 16) {
    left[y][x] = a[row * n + first + x];
    for (int k = y; k < 16; k += 8) right[k][x] = b[(first + k) * n + column];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  out[row * n + column] = sum;
}

__device__ inline void wmma_product(ARGUMENTS) {
  using namespace nvcuda::wmma;
  const int row = thread_number() / 32 * 16;
  for (int column = 0; column < n; column += 16) {
    fragment<accumulator, 16, 16, 8, float> sum;
    fill_fragment(sum, 0);
    for (int k = 0; k < n; k += 8) {
      fragment<matrix_a, 16, 16, 8, precision::tf32, row_major> left;
      fragment<matrix_b, 16, 16, 8, precision::tf32, col_major> right;
      load_matrix_sync(left, a + row * n + k, n);
      load_matrix_sync(right, b + column * n + k, n);
      mma_sync(sum, left, right, sum);
    }
    store_matrix_sync(out + row * n + column, sum, n, mem_row_major);
  }
}

extern "C" __global__ void kernel(ARGUMENTS) { KERNEL(a, b, out, n); }
