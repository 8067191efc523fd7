// CUTLASS's own GEMM kernel for the chip SM, unchanged: D = 2 A B + 3 C, with f16 inputs whose K is
// contiguous. As a program, it takes M N K and prints the launch.
#include "cutlass_launch.h"

#if SM == 80

#include <cutlass/gemm/device/gemm.h>

using namespace cutlass;
using Gemm = gemm::device::Gemm<half_t, layout::RowMajor, half_t, layout::ColumnMajor, float,
                                layout::RowMajor, float, arch::OpClassTensorOp, arch::Sm80>;
using Body = Gemm::GemmKernel;

template __global__ void cutlass::Kernel<Body>(Body::Params);

void describe(int m, int n, int k) {
  const Gemm::ThreadblockSwizzle order;
  const auto tiles = order.get_tiled_shape({m, n, k}, Gemm::ThreadblockShape::toCoord(), 1);
  const Body::Params params({m, n, k}, tiles, {numbered<half_t>(1), k}, {numbered<half_t>(2), k},
                            {numbered<float>(3), n}, {numbered<float>(4), n}, {2, 3});
  print(params, order.get_grid_shape(tiles), 1, Body::kThreadCount, sizeof(Body::SharedStorage));
}

#else

#include <cute/tensor.hpp>
#include <cutlass/device_kernel.h>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

using namespace cute;
using cutlass::layout::ColumnMajor, cutlass::layout::RowMajor;
namespace epilogues = cutlass::epilogue::collective;
namespace loops = cutlass::gemm::collective;

#if SM == 90
using Chip = cutlass::arch::Sm90;
using BlockTile = Shape<_128, _128, _64>;
using LoopSchedule = cutlass::gemm::KernelTmaWarpSpecializedCooperative;
using EpilogueSchedule = cutlass::epilogue::TmaWarpSpecializedCooperative;
#else
using Chip = cutlass::arch::Sm100;
using BlockTile = Shape<_256, _128, _64>;
using LoopSchedule = cutlass::gemm::KernelTmaWarpSpecialized2SmSm100;
using EpilogueSchedule = cutlass::epilogue::TmaWarpSpecialized2Sm;
#endif

using Cluster = Shape<_2, _2, _1>;
using Unit = cutlass::arch::OpClassTensorOp;
using Epilogue =
    epilogues::CollectiveBuilder<Chip, Unit, BlockTile, Cluster, epilogues::EpilogueTileAuto, float,
                                 float, float, RowMajor, 4, float, RowMajor, 4,
                                 EpilogueSchedule>::CollectiveOp;
using Stages = loops::StageCountAutoCarveout<sizeof(Epilogue::SharedStorage)>;
using Loop =
    loops::CollectiveBuilder<Chip, Unit, half_t, RowMajor, 8, half_t, ColumnMajor, 8, float,
                             BlockTile, Cluster, Stages, LoopSchedule>::CollectiveOp;
using Body = cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int, int>, Loop, Epilogue>;

auto* kernel = cutlass::device_kernel<Body>;

void describe(int m, int n, int k) {
  const auto dense = [](int64_t rows, int64_t cols) {
    return make_stride(cols, _1(), rows * cols);
  };
  Body::Arguments arguments{
      cutlass::gemm::GemmUniversalMode::kGemm,
      {m, n, k, 1},
      {numbered<half_t>(1), dense(m, k), numbered<half_t>(2), dense(n, k)},
      {{2, 3}, numbered<float>(3), dense(m, n), numbered<float>(4), dense(m, n)}};
  arguments.hw_info.sm_count = 8;  // so that a persistent block takes several tiles
  const Body::Params params = Body::to_underlying_arguments(arguments, nullptr);
  print(params, Body::get_grid_shape(params), {2, 2}, Body::get_block_shape(),
        Body::SharedStorageSize);
}

#endif

int main(int, char** sizes) {
  describe(std::atoi(sizes[1]), std::atoi(sizes[2]), std::atoi(sizes[3]));
}
