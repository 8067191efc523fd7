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

extern "C" __global__ void kernel(Chosen::Params params) {
  extern __shared__ int storage[];
  Chosen()(params, *reinterpret_cast<Chosen::SharedStorage*>(storage));
}
