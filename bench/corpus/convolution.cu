// CUTLASS's forward convolution as an implicit matrix product.
#include <cutlass/conv/kernel/default_conv2d_fprop.h>

using namespace cutlass;
using gemm::GemmShape;

using Chosen = conv::kernel::DefaultConv2dFprop<
    half_t, layout::TensorNHWC, half_t, layout::TensorNHWC, half_t, layout::TensorNHWC, float,
    arch::OpClassTensorOp, arch::Sm80, GemmShape<128, 128, 32>, GemmShape<64, 64, 32>,
    GemmShape<16, 8, 16>, epilogue::thread::LinearCombination<half_t, 8, float, float>,
    gemm::threadblock::GemmIdentityThreadblockSwizzle<>, 3, arch::OpMultiplyAdd,
    conv::IteratorAlgorithm::KERNEL>::Kernel;

#ifdef HOST_PART
extern "C" __global__ void kernel(half_t* a, half_t* b, half_t* out, int n,
                                  Chosen::Params* params) {
  const conv::Conv2dProblemSize size({1, 10, 10, n}, {n, 3, 3, n}, {1, 1, 1, 1}, {1, 1}, {1, 1},
                                     conv::Mode::kCrossCorrelation);
  const auto image = layout::TensorNHWC::packed({1, 10, 10, n});
  *params = Chosen::Arguments(size, {a, image}, {b, layout::TensorNHWC::packed({n, 3, 3, n})},
                              {out, image}, {out, image}, {1, 0});
}
#else
extern "C" __global__ void kernel(Chosen::Params params) {
  extern __shared__ int storage[];
  Chosen()(params, *reinterpret_cast<Chosen::SharedStorage*>(storage));
}
#endif
