// A libcublasLt.so for tests, which multiplies f16 on the host, in the mock driver's memory.
#include <cmath>
#include <cstring>
#include <vector>

#include <cublasLt.h>
#include <cuda.h>
#include <cuda_fp16.h>

namespace {

struct Layout {
  uint64_t rows, cols;
  int64_t leading;
};

struct Job {
  cublasOperation_t first = CUBLAS_OP_N;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

std::vector<__half> read(const void* address, size_t count) {
  std::vector<__half> numbers(count);
  cuMemcpyDtoH(numbers.data(), reinterpret_cast<CUdeviceptr>(address), 2 * count);
  return numbers;
}

constexpr cublasStatus_t done = CUBLAS_STATUS_SUCCESS;

}  // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t*) { return done; }
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t*) { return done; }
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t,
                                                    cublasLtMatmulPreferenceAttributes_t,
                                                    const void*, size_t) {
  return done;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t leading) {
  *layout = reinterpret_cast<cublasLtMatrixLayout_t>(new Layout{rows, cols, leading});
  return type == CUDA_R_16F ? done : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* job, cublasComputeType_t,
                                        cudaDataType_t) {
  *job = reinterpret_cast<cublasLtMatmulDesc_t>(new Job);
  return done;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t which,
                                              const void* value, size_t size) {
  Job& job = *reinterpret_cast<Job*>(handle);
  if (which == CUBLASLT_MATMUL_DESC_TRANSA) std::memcpy(&job.first, value, size);
  if (which == CUBLASLT_MATMUL_DESC_EPILOGUE) std::memcpy(&job.epilogue, value, size);
  if (which == CUBLASLT_MATMUL_DESC_BIAS_POINTER) std::memcpy(&job.bias, value, size);
  return done;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t, int,
                                              cublasLtMatmulHeuristicResult_t*, int* count) {
  *count = 1;
  return done;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t handle, const void*,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void*, const void*,
                              cublasLtMatrixLayout_t, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t*, void*, size_t, cudaStream_t) {
  const Job& job = *reinterpret_cast<Job*>(handle);
  const Layout &of_a = *reinterpret_cast<Layout*>(a_layout),
               &of_b = *reinterpret_cast<Layout*>(b_layout),
               &of_d = *reinterpret_cast<Layout*>(d_layout);
  const bool is_fused = job.epilogue == CUBLASLT_EPILOGUE_GELU_BIAS;
  const std::vector left = read(a, of_a.leading * of_a.cols),
                    right = read(b, of_b.leading * of_b.cols);
  const std::vector bias = is_fused ? read(job.bias, of_d.rows) : std::vector<__half>();
  std::vector<__half> result(of_d.leading * of_d.cols);
  for (size_t col = 0; col < of_d.cols; ++col) {
    for (size_t row = 0; row < of_d.rows; ++row) {
      float sum = is_fused ? float(bias[row]) : 0;
      for (size_t k = 0; k < of_b.rows; ++k) {
        const size_t at =
            job.first == CUBLAS_OP_T ? row * of_a.leading + k : k * of_a.leading + row;
        sum += float(left[at]) * float(right[col * of_b.leading + k]);
      }
      result[col * of_d.leading + row] =
          is_fused ? sum * std::erfc(-sum / std::sqrt(2.0F)) / 2 : sum;
    }
  }
  cuMemcpyHtoD(reinterpret_cast<CUdeviceptr>(d), result.data(), 2 * result.size());
  return done;
}
