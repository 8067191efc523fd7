// CUTLASS's forward convolution for sm_90a, which loads and stores through im2col. As a program, it
// takes N H W C, K R S, the padding and the stride, and prints the launch.
#include "cutlass_launch.h"

// clang-format off
#include <cute/tensor.hpp>
#include <cutlass/kernel_hardware_info.h>
#include <cutlass/conv/collective/collective_builder.hpp>
#include <cutlass/conv/convnd_problem_shape.hpp>
#include <cutlass/conv/kernel/conv_universal.hpp>
#include <cutlass/device_kernel.h>
#include <cutlass/epilogue/collective/collective_builder.hpp>
// clang-format on

using namespace cute;
using cutlass::layout::TensorNHWC;
namespace conv = cutlass::conv;
namespace epilogues = cutlass::epilogue::collective;

using Chip = cutlass::arch::Sm90;
using Unit = cutlass::arch::OpClassTensorOp;
using BlockTile = Shape<_64, _64, Shape<_64>>;
using Cluster = Shape<_1, _2, _1>;
using Epilogue =
    epilogues::CollectiveBuilder<Chip, Unit, BlockTile, Cluster, epilogues::EpilogueTileAuto, float,
                                 float, void, TensorNHWC, 4, float, TensorNHWC, 4,
                                 cutlass::epilogue::TmaWarpSpecialized>::CollectiveOp;
using Loop =
    conv::collective::CollectiveBuilder<Chip, Unit, conv::Operator::kFprop, half_t, TensorNHWC, 8,
                                        half_t, TensorNHWC, 8, float, BlockTile, Cluster,
                                        conv::collective::StageCount<4>,
                                        conv::collective::KernelScheduleAuto>::CollectiveOp;
using Problem = conv::ConvProblemShape<conv::Operator::kFprop, 2>;
using Body = conv::kernel::ConvUniversal<Problem, Loop, Epilogue>;

auto* kernel = cutlass::device_kernel<Body>;

int main(int, char** words) {
  const auto at = [&](int index) { return std::atoi(words[index]); };
  const Problem problem(conv::Mode::kCrossCorrelation, {at(1), at(2), at(3), at(4)},
                        {at(5), at(6), at(7), at(4)}, {at(8), at(8)}, {at(8), at(8)},
                        {at(9), at(9)}, {1, 1}, 1);
  Body::StrideD strides;
  for_each(make_seq<3>(), [&](auto i) { get<0, i>(strides) = problem.stride_C[2 - i]; });
  const Body::Arguments arguments{problem,
                                  {numbered<half_t>(1), numbered<half_t>(2)},
                                  {{}, nullptr, strides, numbered<float>(3), strides}};
  const Body::Params params = Body::to_underlying_arguments(arguments, nullptr);
  print(params, Body::get_grid_shape(params), {1, 2}, Body::get_block_shape(),
        Body::SharedStorageSize);
}
