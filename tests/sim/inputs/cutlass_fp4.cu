// CUTLASS's scaled fp4 GEMM for sm_103a, whose instructions have a K of 96. As a program, it takes
// M N K and prints the launch; with one more word, where it expects each factor of A.
#include "cutlass_launch.h"

// clang-format off
#include <cute/tensor.hpp>
#include <cutlass/device_kernel.h>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
// clang-format on

using namespace cute;
using cutlass::layout::ColumnMajor, cutlass::layout::RowMajor;
namespace epilogues = cutlass::epilogue::collective;
namespace loops = cutlass::gemm::collective;

using Chip = cutlass::arch::Sm103;
using Unit = cutlass::arch::OpClassBlockScaledTensorOp;
using BlockTile = Shape<_128, _256, Int<768>>;
using Cluster = Shape<_1, _1, _1>;
using Number = cutlass::float_e2m1_t;
using Factor = cutlass::float_ue4m3_t;
using Epilogue =
    epilogues::CollectiveBuilder<Chip, Unit, BlockTile, Cluster, epilogues::EpilogueTileAuto, float,
                                 float, void, RowMajor, 4, float, RowMajor, 4,
                                 cutlass::epilogue::NoSmemWarpSpecialized1Sm>::CollectiveOp;
using Loop = loops::CollectiveBuilder<
    Chip, Unit, tuple<Number, Factor>, RowMajor, 32, tuple<Number, Factor>, ColumnMajor, 32, float,
    BlockTile, Cluster, loops::StageCountAutoCarveout<sizeof(Epilogue::SharedStorage)>,
    cutlass::gemm::KernelTmaWarpSpecialized1SmBlockScaledMxNvf4UltraVs16Sm103>::CollectiveOp;
using Body = cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int, int>, Loop, Epilogue>;

auto* kernel = cutlass::device_kernel<Body>;

int main(int count, char** sizes) {
  const int m = std::atoi(sizes[1]), n = std::atoi(sizes[2]), k = std::atoi(sizes[3]);
  const auto of_a = Loop::Sm1xxBlkScaledConfig::tile_atom_to_shape_SFA(make_shape(m, n, k, 1));
  const auto of_b = Loop::Sm1xxBlkScaledConfig::tile_atom_to_shape_SFB(make_shape(m, n, k, 1));
  if (count > 4) {
    for (int i = 0; i < m * k; i += 16) std::printf("%d ", static_cast<int>(of_a(i / k, i % k, 0)));
    return 0;
  }
  const auto dense = [](int64_t rows, int64_t cols) {
    return make_stride(cols, _1(), rows * cols);
  };
  const Body::Arguments arguments{
      cutlass::gemm::GemmUniversalMode::kGemm,
      {m, n, k, 1},
      {numbered<Number>(1), dense(m, k), numbered<Number>(2), dense(n, k), numbered<Factor>(3),
       of_a, numbered<Factor>(4), of_b},
      {{}, nullptr, dense(m, n), numbered<float>(5), dense(m, n)}};
  const Body::Params params = Body::to_underlying_arguments(arguments, nullptr);
  print(params, Body::get_grid_shape(params), 1, Body::get_block_shape(), Body::SharedStorageSize);
}
