// CUTLASS's matrix products. KERNEL names one of the configurations.
#include <cutlass/gemm/device/gemm.h>

namespace {

using namespace cutlass;
using gemm::GemmShape;

template <class In, class Out, class Sum, class Unit, class Arch, class Block, class Warp,
          class Instruction, int stages>
using Product = typename gemm::device::Gemm<
    In, layout::RowMajor, In, layout::ColumnMajor, Out, layout::RowMajor, Sum, Unit, Arch, Block,
    Warp, Instruction,
    epilogue::thread::LinearCombination<
        Out, std::is_same_v<Unit, arch::OpClassSimt> || sizeof(Out) == 8 ? 1 : 16 / sizeof(Out),
        Sum, Sum>,
    gemm::threadblock::GemmIdentityThreadblockSwizzle<>, stages>::GemmKernel;

using Tensor = arch::OpClassTensorOp;

// clang-format off
#define f16   Product<half_t, half_t, float, Tensor, arch::Sm80, GemmShape<128, 128, 32>, GemmShape<64, 64, 32>, GemmShape<16, 8, 16>, 4>
#define bf16  Product<bfloat16_t, float, float, Tensor, arch::Sm80, GemmShape<64, 64, 64>, GemmShape<32, 32, 64>, GemmShape<16, 8, 16>, 3>
#define tf32  Product<float, float, float, Tensor, arch::Sm80, GemmShape<128, 128, 16>, GemmShape<64, 64, 16>, GemmShape<16, 8, 8>, 4>
#define f64   Product<double, double, double, Tensor, arch::Sm80, GemmShape<64, 64, 16>, GemmShape<32, 32, 16>, GemmShape<8, 8, 4>, 3>
#define s8    Product<int8_t, int, int, Tensor, arch::Sm75, GemmShape<128, 128, 64>, GemmShape<64, 64, 64>, GemmShape<8, 8, 16>, 2>
#define simt  Product<float, float, float, arch::OpClassSimt, arch::Sm50, GemmShape<128, 128, 8>, GemmShape<32, 64, 8>, GemmShape<1, 1, 1>, 2>
// clang-format on

using Chosen = KERNEL;

}  // namespace

using In = Chosen::Mma::IteratorA::Element;
using Out = Chosen::OutputOp::ElementOutput;

#ifdef PLAIN_ARGUMENTS
extern "C" __global__ void kernel(In* a, In* b, Out* out, int n) {
  extern __shared__ int storage[];
  const Chosen::Params params({n, n, n}, {1, 1, 1}, {a, n}, {b, n}, {out, n}, {out, n}, {1, 0});
  Chosen()(params, *reinterpret_cast<Chosen::SharedStorage*>(storage));
}
#elif defined(HOST_PART)
extern "C" __global__ void kernel(In* a, In* b, Out* out, int n, Chosen::Params* params) {
  *params = {{n, n, n}, {1, 1, 1}, {a, n}, {b, n}, {out, n}, {out, n}, {1, 0}};
}
#else
extern "C" __global__ void kernel(Chosen::Params params) {
  extern __shared__ int storage[];
  Chosen()(params, *reinterpret_cast<Chosen::SharedStorage*>(storage));
}
#endif
