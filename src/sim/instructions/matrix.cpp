// The instructions of the catalogue, each by its meaning, and the waits that go with wgmma.
#include "sim/instructions/instructions.h"
#include "sim/matrix/tensor_memory.h"

namespace warpmat::sim {
namespace {

using catalog::Meaning;

void decode_wgmma_order(Instruction& in) {
  const std::string_view kind = in.take_one({"fence", "commit_group", "wait_group"});
  in.take_one({"sync"});
  in.take_one({"aligned"});
  const size_t pending = kind == "wait_group" ? in.immediate(in.operand(0)) : 0;
  const auto run = [kind = kind[0], pending](Warp& warp) {
    if (!warp.converge_all()) return;
    if (kind == 'c') warp.commit(AgentKind::wgmma);
    if (kind == 'w') warp.wait_for_groups(AgentKind::wgmma, pending);
  };
  in.build.emit(run, Flow::control);
}

constexpr Opcode opcodes[] = {
    {"wmma", decode_matrix},     {"mma", decode_matrix},        {"ldmatrix", decode_matrix},
    {"stmatrix", decode_matrix}, {"movmatrix", decode_matrix},  {"wgmma.mma_async", decode_matrix},
    {"tcgen05", decode_matrix},  {"wgmma", decode_wgmma_order},
};

}  // namespace

void decode_matrix(Instruction& in) {
  MatrixInstruction matrix(in);
  switch (matrix.form.meaning) {
    case Meaning::matmul_add:
    case Meaning::async_matmul: return decode_product(matrix);
    case Meaning::load_tile:
    case Meaning::store_tile: return decode_tile_transfer(matrix);
    case Meaning::load_rows:
    case Meaning::store_rows: return decode_row_transfer(matrix);
    case Meaning::transpose: return decode_transpose(matrix);
    case Meaning::tensor_load:
    case Meaning::tensor_store: return decode_tensor_transfer(matrix);
    case Meaning::tensor_copy: return decode_tensor_copy(matrix);
    case Meaning::tensor_matmul: return decode_tensor_product(matrix);
    case Meaning::tensor_shift: return decode_tensor_shift(matrix);
  }
}

std::span<const Opcode> matrix_opcodes() { return opcodes; }

}  // namespace warpmat::sim
