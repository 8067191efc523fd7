// Matrices between memory and registers. The rows are copied next to each other, and rearranged
// from there.
#include "sim/matrix/operands.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using catalog::Place;

struct Packed;

/// Runs `move(memory, bytes)`, which copies between memory and rows that lie next to each other.
template <class Move>
void transfer(Warp& warp, const catalog::Form& form, Space space, const Fragment& registers,
              const Rearrangement& plan, size_t words, Move move) {
  Memory memory(warp, space);
  memory.as_whole_warp();
  memory.limit_to(form.memory.spaces);
  uint32_t* const packed = scratch<Packed>(words);
  if (form.memory.writes) {
    plan(warp, registers, packed);
    ++warp.cluster->changes;
  }
  move(memory, reinterpret_cast<std::byte*>(packed));
  if (!form.memory.writes) plan(warp, packed, registers);
}

/// Moves a line of a tile, `piece` bytes at a time.
template <int piece>
void move_line(Memory& memory, const catalog::Form& form, uint64_t address, std::byte* line,
               int bytes) {
  if (address % form.memory.alignment != 0) {
    memory.reach(0, address, bytes, form.memory.alignment, form.memory.writes);
  }
  for (int done = 0; done < bytes; done += piece) {
    if (form.memory.writes) {
      memory.write(0, address + done, line + done, piece);
    } else {
      std::memcpy(line + done, memory.read(0, address + done, piece), piece);
    }
  }
}

/// The first element of each register, lane by lane. The layout of wmma is only a stand-in, but
/// ptxas reaches the same banks as it does from sm_75 on.
std::vector<uint64_t> by_lanes(const catalog::Operand& tile, bool by_rows, uint64_t start,
                               uint64_t stride_bits) {
  const catalog::Layout& layout = tile.layout;
  std::vector<uint64_t> addresses;
  const int distinct = tile.rows * tile.cols / layout.lanes();
  for (int slot = 0; slot < distinct; slot += std::max(32 / layout.slot_bits, 1)) {
    for (int lane = 0; lane < layout.lanes(); ++lane) {
      const catalog::Coordinate at = layout.element_at(lane, slot);
      const auto [line, within] = by_rows ? std::pair(at.row, at.col) : std::pair(at.col, at.row);
      addresses.push_back(start + (line * stride_bits + within * bits(tile.type)) / 8);
    }
  }
  return addresses;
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

  const auto run = [=, &form = matrix.form, &plan, &tile,
                    registers = matrix.fragment("r")](Warp& warp) {
    if (!warp.converge_all()) return;
    warp.uniform(address.base, "address");
    const uint64_t stride_bits = warp.uniform(stride, "stride") * width;
    if (stride_bits % (8 * form.memory.alignment) != 0) {
      warp.fault(
          0, formatted(
                 "misaligned stride of {} elements; each {} must start at a multiple of {} bytes",
                 stride_bits / width, by_rows ? "row" : "column", form.memory.alignment));
    }
    const int bytes = length * width / 8;
    const auto move =
        bytes % 16 == 0 && form.memory.alignment % 16 == 0 ? move_line<16> : move_line<4>;
    transfer(warp, form, address.space, registers, plan, lines * bytes / 4,
             [&](Memory& memory, std::byte* packed) {
               for (int line = 0; line < lines; ++line) {
                 move(memory, form, address.in(warp, 0) + line * stride_bits / 8,
                      packed + line * bytes, bytes);
               }
               if (warp.cluster->counts.empty()) return;
               memory.count_as(by_lanes(tile, by_rows, address.in(warp, 0), stride_bits),
                               std::max(width / 8, 1));
             });
  };
  matrix.in.build.emit(run, Flow::control);
}

void decode_row_transfer(MatrixInstruction& matrix) {
  constexpr int row_bytes = 16;
  const catalog::Operand &tile = matrix.operand("r"), &rows = matrix.operand("p");
  const auto count = static_cast<int>(matrix.places(rows).size());  // lane i gives row i
  const Rearrangement& plan = plan_transfer(matrix, count * row_bytes / 4, [&](const Place& at) {
    return (at.block * rows.rows + at.row) * row_bytes * 8 + at.col * bits(tile.type);
  });
  const Address address = matrix.address("p");
  const bool checks_every_lane =
      info(matrix.in.build.program.target.chip).generation == Generation::turing;

  const auto run = [=, &form = matrix.form, &plan, registers = matrix.fragment("r")](Warp& warp) {
    if (!warp.converge_all()) return;
    if (checks_every_lane) {
      Memory memory(warp, address.space);
      for (int lane = count; lane < warp.lanes; ++lane) {
        memory.reach(lane, address.in(warp, lane), row_bytes, form.memory.alignment, false);
      }
    }
    transfer(warp, form, address.space, registers, plan, count * row_bytes / 4,
             [&](Memory& memory, std::byte* packed) {
               Places places;
               if (form.memory.writes) {
                 for (int row = 0; row < count; ++row) places[row] = packed + row * row_bytes;
                 return memory.write<row_bytes>(address, first_lanes(count), places);
               }
               memory.read(address, first_lanes(count), row_bytes, places);
               for (int row = 0; row < count; ++row)
                 std::memcpy(packed + row * row_bytes, places[row], row_bytes);
             });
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
