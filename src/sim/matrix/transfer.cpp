// Matrices between memory and registers. The rows are copied next to each other, and rearranged
// from there.
#include "sim/matrix/operands.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using catalog::Place;

struct Packed;

/// Moves `count` lines of `bytes` each, whose addresses `start(line)` gives with a lane to blame.
template <class Start>
void transfer(Warp& warp, const catalog::Form& form, Space space, const Fragment& registers,
              const Rearrangement& plan, int count, int bytes, Start start) {
  Memory memory(warp, space);
  memory.as_whole_warp();
  memory.limit_to(form.memory.spaces);
  uint32_t* const words = scratch<Packed>(count * bytes / 4);
  auto* next = reinterpret_cast<std::byte*>(words);
  const auto move_lines = [&](auto piece) {
    for (int line = 0; line < count; ++line) {
      const auto [lane, address] = start(line);
      if (address % form.memory.alignment != 0)
        memory.reach(lane, address, bytes, form.memory.alignment, form.memory.writes);
      for (int done = 0; done < bytes; done += piece, next += piece) {
        if (form.memory.writes) {
          memory.write(lane, address + done, next, piece);
        } else {
          std::memcpy(next, memory.read(lane, address + done, piece), piece);
        }
      }
    }
  };
  if (form.memory.writes) {
    plan(warp, registers, words);
    ++warp.cluster->changes;
  }
  if (bytes % 16 == 0 && form.memory.alignment % 16 == 0) {
    move_lines(std::integral_constant<int, 16>());
  } else {
    move_lines(std::integral_constant<int, 4>());
  }
  if (!form.memory.writes) plan(warp, words, registers);
}

const Rearrangement& plan_transfer(MatrixInstruction& matrix, size_t words,
                                   const MatrixInstruction::Position& position) {
  return matrix.plan([&] {
    return matrix.form.memory.writes ? matrix.from_registers("r", position, words)
                                     : matrix.to_registers("r", position);
  });
}

}  // namespace

void decode_tile_transfer(MatrixInstruction& matrix) {
  const catalog::Operand& tile = matrix.operand("r");
  const bool by_rows = matrix.form.memory.major == catalog::Major::row;
  const int lines = by_rows ? tile.rows : tile.cols, length = by_rows ? tile.cols : tile.rows;
  const int width = bits(tile.type);
  const Rearrangement& plan =
      plan_transfer(matrix, lines * length * width / 32, [&](const Place& at) {
        return (by_rows ? at.row * length + at.col : at.col * length + at.row) * width;
      });
  const Address address = matrix.address("p");
  const Slot stride =
      matrix.has("stride") ? matrix.value("stride") : matrix.in.build.constant(length);

  const auto run = [=, &form = matrix.form, &plan, registers = matrix.fragment("r")](Warp& warp) {
    if (!warp.converge_all()) return;
    warp.uniform(address.base, "address");
    const uint64_t stride_bits = warp.uniform(stride, "stride") * width;
    if (stride_bits % (8 * form.memory.alignment) != 0) {
      warp.fault(
          0, formatted(
                 "misaligned stride of {} elements; each {} must start at a multiple of {} bytes",
                 stride_bits / width, by_rows ? "row" : "column", form.memory.alignment));
    }
    transfer(warp, form, address.space, registers, plan, lines, length * width / 8,
             [first = address.in(warp, 0), stride_bits](int line) {
               return std::pair(0, first + line * stride_bits / 8);
             });
  };
  matrix.in.build.emit(run, Flow::control);
}

void decode_row_transfer(MatrixInstruction& matrix) {
  constexpr int row_bytes = 16;
  const catalog::Operand &tile = matrix.operand("r"), &rows = matrix.operand("p");
  std::vector<int> lanes;
  for (const Place& row : matrix.places(rows)) lanes.push_back(row.lane);
  const Rearrangement& plan =
      plan_transfer(matrix, lanes.size() * row_bytes / 4, [&](const Place& at) {
        return (at.block * rows.rows + at.row) * row_bytes * 8 + at.col * bits(tile.type);
      });
  const Address address = matrix.address("p");
  const bool checks_every_lane =
      info(matrix.in.build.program.target.chip).generation == Generation::turing;

  const auto run = [=, &form = matrix.form, &plan, registers = matrix.fragment("r")](Warp& warp) {
    if (!warp.converge_all()) return;
    if (checks_every_lane) {
      Memory memory(warp, address.space);
      for (auto lane = static_cast<int>(lanes.size()); lane < warp.lanes; ++lane) {
        memory.reach(lane, address.in(warp, lane), row_bytes, form.memory.alignment, false);
      }
    }
    transfer(warp, form, address.space, registers, plan, static_cast<int>(lanes.size()), row_bytes,
             [&](int row) { return std::pair(lanes[row], address.in(warp, lanes[row])); });
  };
  matrix.in.build.emit(run, Flow::control);
}

void decode_transpose(MatrixInstruction& matrix) {
  const catalog::Operand& tile = matrix.operand("a");
  const size_t words = tile.rows * tile.cols * bits(tile.type) / 32;
  const auto& plans = matrix.plan([&] {
    const auto position = [&](const Place& at) {
      return (at.row * tile.cols + at.col) * bits(tile.type);
    };
    return std::pair(matrix.from_registers("a", position, words),
                     matrix.to_registers("d", position));
  });
  const auto run = [words, &plans, a = matrix.fragment("a"), d = matrix.fragment("d")](Warp& warp) {
    if (!warp.converge_all()) return;
    uint32_t* const packed = scratch<Packed>(words);
    plans.first(warp, a, packed);
    plans.second(warp, packed, d);
  };
  matrix.in.build.emit(run, Flow::control);
}

}  // namespace warpmat::sim
