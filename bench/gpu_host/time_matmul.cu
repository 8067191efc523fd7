// Times each kernel of FOLDER/table.txt beside cuBLASLt, and holds its result against cuBLASLt's.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <random>
#include <sstream>

#include <cublasLt.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "gpu/gpu.h"
#include "support/error.h"
#include "support/files.h"

namespace {

using namespace warpmat;
using Bytes = std::vector<std::byte>;

constexpr size_t library_workspace = 32 << 20;
constexpr int library_candidates = 4;
/// Of the largest result. Each is rounded to 8 or 11 bits, and cuBLASLt's GELU is an approximation.
constexpr float tolerance = 0.02F;

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    fail({}, "cuBLASLt failed with status {}", static_cast<int>(status));
}

/// D = A * B or GELU(A * B + bias), in buffers 0 to 3. Buffer 4 is a workspace.
class Product {
 public:
  Product(const gpu::Card& card, std::istream& line) : card_(card) {
    line >> type_ >> m_ >> n_ >> k_ >> is_turned_ >> is_fused_;
    std::mt19937 random;
    std::normal_distribution<float> normal(0, 1 / std::sqrt(std::sqrt(static_cast<float>(k_))));
    for (const size_t count : {m_ * k_, k_ * n_, m_ * n_, n_}) {
      std::vector<uint16_t> numbers(count);
      for (uint16_t& bits : numbers) {
        bits = type_ == "f16" ? __half_raw(__half(normal(random))).x
                              : __nv_bfloat16_raw(__nv_bfloat16(normal(random))).x;
      }
      std::memcpy(memory_.emplace_back(2 * count).data(), numbers.data(), 2 * count);
    }
    memory_.emplace_back();
    fmt::print("\n{} {}x{}x{}{}{}\n", type_, m_, n_, k_, is_turned_ ? ", B transposed" : "",
               is_fused_ ? ", bias, GELU" : "");
    time_library();
  }

  void add_launch(std::istream& line) {
    Launch& launch = launches_.emplace_back();
    line >> launch.kernel >> launch.grid.x >> launch.grid.y >> launch.block.x >> launch.cluster.x >>
        launch.shared_bytes;
    char kind = 0;
    for (size_t number = 0; line >> kind >> number;) {
      const auto* bytes = reinterpret_cast<const std::byte*>(&number);
      if (kind == 'p') {
        launch.arguments.emplace_back(BufferAddress{number});
      } else if (kind == 'm') {
        TensorMapRequest map{number, Elem::u16, {0, 0}, {0, 0}};
        line >> map.sizes[0] >> map.sizes[1] >> map.box[0] >> map.box[1] >> map.swizzle_bytes;
        launch.arguments.emplace_back(map);
      } else {
        launch.arguments.emplace_back(Bytes(bytes, bytes + (kind == 'i' ? 4 : 8)));
      }
    }
  }

  /// Times the launches so far, and says whether their result is right.
  bool time(std::istream& line, const std::string& folder) {
    std::string label, file, result;
    size_t workspace = 0;
    line >> label >> file >> workspace >> result;
    std::vector<Launch> launches = std::exchange(launches_, {});
    launches.front().buffers = fresh_buffers(workspace);
    const double time = gpu::time(card_, {file, read_file(folder + '/' + file)}, launches);

    float largest = 0;
    for (const float value : expected_) largest = std::max(largest, std::abs(value));
    const bool is_right =
        largest > 0 &&
        std::ranges::equal(results(result != "p2"), expected_, [&](float found, float wanted) {
          return std::abs(found - wanted) <= tolerance * largest;
        });
    report(is_right ? label : label + "  WRONG RESULT", time);
    return is_right;
  }

 private:
  std::vector<Buffer> fresh_buffers(size_t workspace) {
    memory_[2].assign(2 * m_ * n_, {});
    memory_[4].assign(workspace, {});
    std::vector<Buffer> buffers;
    for (Bytes& bytes : memory_) buffers.push_back({"", bytes});
    return buffers;
  }

  /// From D, or as f32 from the workspace.
  std::vector<float> results(bool in_workspace) const {
    std::vector<float> all(m_ * n_);
    if (in_workspace) return std::memcpy(all.data(), memory_[4].data(), 4 * all.size()), all;
    for (size_t i = 0; i < all.size(); ++i) {
      uint16_t bits = 0;
      std::memcpy(&bits, &memory_[2][2 * i], 2);
      all[i] = type_ == "f16" ? float(__half(__half_raw{bits}))
                              : float(__nv_bfloat16(__nv_bfloat16_raw{bits}));
    }
    return all;
  }

  void report(const std::string& label, double microseconds) const {
    fmt::print("{:10.1f} us {:7.1f} TFLOP/s {:5.2f} of cuBLASLt  {}\n", microseconds,
               2e-6 * m_ * n_ * k_ / microseconds, library_time_ / microseconds, label);
    std::fflush(stdout);
  }

  /// cuBLASLt is column-major, so it is asked for the transposed product, B first.
  void time_library() {
    static cublasLtHandle_t library = nullptr;
    if (library == nullptr) check(cublasLtCreate(&library));
    const cudaDataType type = type_ == "f16" ? CUDA_R_16F : CUDA_R_16BF;
    const auto layout = [&](size_t rows, size_t cols) {
      cublasLtMatrixLayout_t made = nullptr;
      check(cublasLtMatrixLayoutCreate(&made, type, rows, cols, static_cast<int64_t>(rows)));
      return made;
    };
    cublasLtMatrixLayout_t a = layout(k_, m_), b = is_turned_ ? layout(k_, n_) : layout(n_, k_),
                           d = layout(n_, m_);
    cublasLtMatmulDesc_t job = nullptr;
    check(cublasLtMatmulDescCreate(&job, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    const auto set = [job](cublasLtMatmulDescAttributes_t which, auto value) {
      check(cublasLtMatmulDescSetAttribute(job, which, &value, sizeof value));
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, is_turned_ ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE,
        is_fused_ ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_DEFAULT);
    cublasLtMatmulPreference_t wishes = nullptr;
    check(cublasLtMatmulPreferenceCreate(&wishes));
    check(cublasLtMatmulPreferenceSetAttribute(wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                               &library_workspace, sizeof library_workspace));
    std::vector<cublasLtMatmulHeuristicResult_t> found(library_candidates);
    int count = 0;
    check(cublasLtMatmulAlgoGetHeuristic(library, job, b, a, d, d, wishes, library_candidates,
                                         found.data(), &count));
    if (count == 0) fail({}, "cuBLASLt has no kernel for this product");

    for (const cublasLtMatmulHeuristicResult_t& choice : std::span(found).first(count)) {
      const auto prepare = [&](std::span<const uint64_t> addresses) -> gpu::Work {
        std::vector<void*> at;
        for (const uint64_t address : addresses) at.push_back(reinterpret_cast<void*>(address));
        return [&, at](void* stream) {
          const float one = 1, zero = 0;
          if (is_fused_) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, at[3]);
          check(cublasLtMatmul(library, job, &one, at[1], b, at[0], a, &zero, at[2], d, at[2], d,
                               &choice.algo, at[4], choice.workspaceSize,
                               static_cast<cudaStream_t>(stream)));
        };
      };
      library_time_ =
          std::min(library_time_, gpu::time(card_, fresh_buffers(choice.workspaceSize), prepare));
    }
    expected_ = results(false);
    report(formatted("cuBLASLt, the fastest of its first {}", count), library_time_);
  }

  gpu::Card card_;
  std::string type_;
  size_t m_ = 0, n_ = 0, k_ = 0;
  bool is_turned_ = false, is_fused_ = false;
  std::vector<Bytes> memory_;
  std::vector<float> expected_;
  double library_time_ = INFINITY;
  std::vector<Launch> launches_;
};

bool time_all(const std::string& folder) {
  const gpu::Card card = gpu::cards().front();
  fmt::print("{}\n", card.name);
  if (card.sm != 90) return fmt::print("These kernels are for sm_90a, so none is timed.\n"), true;
  std::istringstream table(read_file(folder + "/table.txt"));
  std::optional<Product> product;
  bool are_right = true;
  for (std::string text, word; std::getline(table, text);) {
    std::istringstream line(text);
    line >> word;
    if (word == "product") product.emplace(card, line);
    if (word == "launch") product->add_launch(line);
    if (word == "time") are_right &= product->time(line, folder);
  }
  return are_right;
}

}  // namespace

int main(int, char** argv) {
  Result<bool> are_right = attempt([&] { return time_all(argv[1]); });
  if (!are_right) fmt::print(stderr, "{}", are_right.error().text());
  return are_right && *are_right ? 0 : 1;
}
