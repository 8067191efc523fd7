#pragma once

#include <cstdint>
#include <vector>

namespace warpmat::ptx {

/// What is known about a function's text, so that it can be tidied without being parsed. Registers
/// are named by `Operand::number`, and a position is an index into `mentions`.
struct Listing {
  /// A register, whose name is left out of the text until the end.
  struct Mention {
    uint32_t offset;  ///< in the text
    uint32_t id : 31;
    uint32_t is_shown : 1;
  };

  /// One instruction. If it may be left out, it names its result first.
  struct Line {
    uint32_t begin, end;  ///< in the text
    uint32_t first_position, end_position;
    bool is_forced = false;  ///< it stays even if nothing reads its result
    bool is_dropped = false;
  };

  /// The moves that an edge makes into phis, as a range of lines.
  struct Edge {
    uint32_t first_line, end_line;
    uint32_t end_position;  ///< where the branch that takes it ends
    uint32_t header = 0;    ///< where it leads, if that is backward
    bool is_backward = false;
    bool is_only_latch = false;
    /// A conditional backward branch is written in two ways, of which one stays. The line before
    /// the moves leaves the loop, and the one after them repeats it; or the next does both.
    bool has_two_forms = false;
  };

  std::vector<Mention> mentions;
  std::vector<Line> lines;
  std::vector<Edge> edges;
  std::vector<uint8_t> is_needed;  ///< for each register
};

/// Drops the lines whose results nothing reads.
void drop_unneeded(Listing& listing);

/// Gives a phi and its incoming value one register where that is safe, and drops the move. ptxas
/// would remove most such moves itself, but too late: it unrolls loops differently because of them,
/// and waits for a wgmma whose accumulator is moved.
void coalesce(Listing& listing);

}  // namespace warpmat::ptx
