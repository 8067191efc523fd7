// tcgen05.ld, .st, .cp and .shift.
#include "sim/matrix/tensor_memory.h"

#include "sim/instructions/float_steps.h"
#include "sim/instructions/reduction.h"
#include "sim/matrix/shared_matrix.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using catalog::Place;

constexpr uint32_t warp_lanes = 32;

struct Packed;

void check_load(const Warp& warp, uint32_t first_column, uint32_t columns) {
  TensorMemory& memory = warp.block->tensor_memory;
  for (uint32_t column = first_column; column < first_column + columns; ++column) {
    memory.loads[column][warp.index % Warp::in_group] = warp.stamp();
    if (warp.comes_after(memory.writes[column])) continue;
    warp.fault(
        -1, "tensor memory is loaded before a tcgen05.commit has said that its product is complete",
        {warp.program->quote(memory.writes[column].site, "it is written at")});
  }
}

/// The extreme of each lane's values, for tcgen05.ld.red.
void decode_extreme(MatrixInstruction& matrix, std::span<const Slot> values) {
  Instruction& in = matrix.in;
  const auto has = [&](std::string_view qualifier) {
    return std::ranges::count(split(in.statement.opcode, '.'), qualifier) > 0;
  };
  const Reduction reduction{has("max") ? Reduction::Kind::max : Reduction::Kind::min,
                            matrix.operand("extreme").type, has("NaN")};
  const auto combine = [reduction, kept = has("abs") ? ~f32_sign : ~0U](uint32_t a,
                                                                        uint32_t b) -> uint32_t {
    return reduction.apply(a & kept, b & kept);
  };
  Slot extreme = values[0];
  for (const Slot value : values.subspan(1)) extreme = in.build.map_each(combine, extreme, value);
  in.assign(in.operand(1), Elem::b32, extreme);
}

}  // namespace

uint32_t* tensor_cells(const Warp& warp, Block& block, TensorAddress at, uint32_t lanes,
                       uint32_t columns) {
  TensorMemory& memory = block.tensor_memory;
  const uint32_t end = at.column + columns;
  const Mask needed = first_lanes(static_cast<int>((end + 31) / 32)) &
                      ~first_lanes(static_cast<int>(at.column / 32));
  if (at.lane + lanes > TensorMemory::lanes || end > TensorMemory::columns ||
      (needed & ~Mask{memory.allocated}) != 0) {
    warp.fault(-1, formatted("out-of-bounds access to lanes {}-{} and columns {}-{} of tensor "
                             "memory, which are not all allocated",
                             at.lane, at.lane + lanes - 1, at.column, end - 1));
  }
  return &memory.cells[at.column * TensorMemory::lanes + at.lane];
}

void mark_written(Warp& warp, Block& block, uint32_t first_column, uint32_t columns) {
  if (!warp.cluster->grid.options.check_races) return;
  const AsyncQueue& queue = warp.queue(AgentKind::tensor_core);
  const Stamp stamp{.time = queue.open, .agent = queue.agent, .site = warp.step->site};
  TensorMemory& memory = block.tensor_memory;
  for (uint32_t column = first_column; column < first_column + columns; ++column) {
    if (memory.writes[column].time == stamp.time) continue;
    memory.writes[column] = stamp;
    for (const Stamp load : memory.loads[column]) {
      if (warp.comes_after(load)) continue;
      warp.fault(-1,
                 formatted("race in column {} of tensor memory: no barrier orders this write after "
                           "another warp's load",
                           column),
                 {warp.program->quote(load.site, "the load is at")});
    }
  }
}

std::span<Block> blocks_of_group(const Warp& warp, int cta_group) {
  const size_t first = warp.block->rank / cta_group * cta_group;
  if (first + cta_group > warp.cluster->blocks.size()) {
    warp.fault(-1, ".cta_group::2 needs a cluster with an even number of blocks");
  }
  return std::span(warp.cluster->blocks).subspan(first, cta_group);
}

void shift_rows(Warp& warp, Block& block, TensorAddress at) {
  constexpr uint32_t columns = 8;
  if (at.lane % warp_lanes != 0)
    warp.fault(-1, formatted("a shift starts at a multiple of 32 lanes, not at {}", at.lane));
  const uint32_t lanes = TensorMemory::lanes - std::min(at.lane, TensorMemory::lanes - warp_lanes);
  uint32_t* cells = tensor_cells(warp, block, at, lanes, columns);
  for (uint32_t column = 0; column < columns; ++column, cells += TensorMemory::lanes) {
    for (uint32_t* rows = cells; rows < cells + lanes; rows += warp_lanes) {
      std::copy(rows + 1, rows + warp_lanes, rows);
    }
  }
  mark_written(warp, block, at.column, columns);
}

void note_assumed_shift(MatrixInstruction& matrix) {
  matrix.in.build.program.notes.insert(
      formatted("which way {} moves rows is not known; the simulator gives each of a warp's lanes "
                "the next one's",
                matrix.form.name));
}

void decode_tensor_shift(MatrixInstruction& matrix) {
  note_assumed_shift(matrix);
  matrix.in.build.emit(
      [group = matrix.form.arithmetic.cta_group, address = matrix.address("p")](Warp& warp) {
        for (const int lane : LanesOf{warp.active}) {
          for (Block& block : blocks_of_group(warp, group))
            shift_rows(warp, block, TensorAddress::of(address.in(warp, lane)));
        }
      });
}

void decode_tensor_transfer(MatrixInstruction& matrix) {
  const catalog::Operand& tile = matrix.operand("r");
  const bool loads = matrix.form.memory.reads;
  const size_t words = tile.blocks * tile.cols * tile.rows;
  const Rearrangement& plan = matrix.plan([&] {
    const auto position = [&](const Place& at) {
      return ((at.block * tile.cols + at.col) * tile.rows + at.row) * 32;
    };
    return loads ? matrix.to_registers("r", position) : matrix.from_registers("r", position, words);
  });
  const uint32_t split = matrix.has("split") ? matrix.settings.at("split") & 0xffff : 0;
  const Fragment registers = matrix.fragment("r");

  const auto run = [=, &tile, &plan, address = matrix.address("p")](Warp& warp) {
    if (!warp.converge_all()) return;
    const auto start = TensorAddress::of(warp.uniform(address.base, "address") + address.offset);
    const uint32_t own = warp.index % 4 * warp_lanes;
    if (start.lane < own || start.lane + tile.rows > own + warp_lanes) {
      warp.fault(-1, formatted("this warp reaches only lanes {}-{} of tensor memory, not {}-{}",
                               own, own + warp_lanes - 1, start.lane, start.lane + tile.rows - 1));
    }
    uint32_t* const packed = scratch<Packed>(words);
    if (!loads) plan(warp, registers, packed);
    uint32_t* next = packed;
    for (int block = 0; block < tile.blocks; ++block) {
      const TensorAddress at{start.lane, start.column + block * split};
      uint32_t* cells = tensor_cells(warp, *warp.block, at, tile.rows, tile.cols);
      if (loads) check_load(warp, at.column, tile.cols);
      for (int col = 0; col < tile.cols; ++col, cells += TensorMemory::lanes, next += tile.rows) {
        std::copy_n(loads ? cells : next, tile.rows, loads ? next : cells);
      }
    }
    if (loads) plan(warp, packed, registers);
    if (!loads) ++warp.cluster->changes;
  };
  matrix.in.build.emit(run, Flow::control);
  if (matrix.has("extreme")) decode_extreme(matrix, registers.slots());
}

void decode_tensor_copy(MatrixInstruction& matrix) {
  const catalog::Operand& source = matrix.operand("a_desc");
  const std::vector<Place>& places =
      matrix.plan([&] { return catalog::places(matrix.operand("d").layout); });
  const SharedTile shape{.format = &catalog::bit_fields(source),
                         .count = source.rows,
                         .k = source.cols,
                         .element_bits = bits(source.type),
                         .slot_bits = 8};
  const int first_bit = shape.element_bits == 4 ? 2 : 0;

  matrix.in.build.emit([=, &places, group = matrix.form.arithmetic.cta_group,
                        address = matrix.address("d"),
                        descriptor = matrix.value("a_desc")](Warp& warp) {
    for (const int lane : LanesOf{warp.active}) {
      const auto at = TensorAddress::of(address.in(warp, lane));
      SharedTile tile = shape;
      tile.descriptor = warp.get(descriptor, lane);
      uint32_t* const elements = scratch<Packed>(tile.count * tile.k);
      for (Block& block : blocks_of_group(warp, group)) {
        Memory memory(warp, Space::cluster);
        read_asynchronously(memory, {&warp, 1}, AgentKind::tensor_core);
        read_shared_tile(warp, memory, block.rank, tile, elements, tile.k, 1);
        const uint32_t lanes = std::ranges::max(places, {}, &Place::lane).lane + 1;
        uint32_t* const cells = tensor_cells(warp, block, at, lanes, tile.k / 4);
        for (const Place& place : places) {
          reinterpret_cast<uint8_t*>(cells + place.reg * TensorMemory::lanes +
                                     place.lane)[place.bit_lo / 8] =
              elements[place.row * tile.k + place.col] << first_bit;
        }
        mark_written(warp, block, at.column, tile.k / 4);
      }
    }
  });
}

}  // namespace warpmat::sim
