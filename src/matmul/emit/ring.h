#pragma once

#include "catalog/descriptors.h"
#include "matmul/emit/kernels.h"
#include "matmul/emit/work.h"

// What the wgmma and tcgen05 schedules share: a ring of stages that TMA fills, and blocks that stay
// for one tile after another.
namespace warpmat::matmul {

/// A place in a ring of mbarriers, and the parity of the laps so far.
struct Cursor {
  Int index, lap;

  static Cursor first(Builder& out) { return {out.number(0), out.number(0)}; }
  static Cursor from(Builder& out, const Values& values, size_t at = 0) {
    return {out.of(values[at]), out.of(values[at + 1])};
  }
  Cursor next(Builder& out, int length) const;
  Values values() const { return {index, lap}; }
};

/// Mbarriers that follow each other in shared memory.
struct Barriers {
  Int first;

  Int operator[](const auto& index) const { return first + index * 8; }
};

/// Waits until the barrier has completed the phase of this parity.
void wait_for(Builder& out, Int barrier, Int parity);
/// Holds in one lane of the warp, which is always the same.
Int is_leader(Builder& out);
/// A matrix instruction as PTX. Its registers are `$0` and on, and `operand` writes the rest.
std::string spell(const catalog::Form& form,
                  llvm::function_ref<std::string(std::string_view)> operand);
/// The box at a place, as the operand "[map, {x, y}]", whose registers it adds to `operands`.
std::string box_operand(Builder& out, const View& view, int map, const Place& place,
                        Values& operands);

class Ring {
 public:
  /// `readers` is how many arrivals from each block of the cluster free a stage.
  Ring(Builder& out, const Job& job, int readers);

  /// The same in every lane, in a way that ptxas can see.
  Int warp;
  Barriers full, empty;
  /// Four more for the schedule's own use, and a word after them.
  Barriers spare;

  /// Every thread calls this once. `more` runs in the thread that sets up the barriers.
  void set_up(llvm::function_ref<void()> more = {});
  /// The whole job of the one thread that copies.
  void produce();

  /// Runs `body` for each of the block's tiles.
  Values each_tile(const Values& carried,
                   llvm::function_ref<Values(const Work&, const Values&)> body);
  /// Runs `body` for each of one or more steps, on one stage after another. Returns the cursor
  /// after them.
  Cursor each_step(Int first, Int end, Cursor start,
                   llvm::function_ref<void(Int step, Cursor)> body);

  /// How a factor lies in a stage, as its descriptor tells it.
  catalog::SharedMatrix matrix(const View& factor) const;
  /// The descriptor of a factor in a stage, from element `k` on. `line` is a multiple of 64.
  Value descriptor(const catalog::BitFields& format, const View& factor, Int stage, Int line,
                   int k);

  /// Bytes from the start of shared memory to the room for results.
  int outgoing_start() const { return job_.schedule.stages * stage_bytes_; }

 private:
  int start_of(const View& factor) const;
  void copy(const View& factor, const Place& place, Int stage);

  Builder& out_;
  const Job& job_;
  int readers_, stage_bytes_;
  Tiling tiling_;
  Int shared_, rank_;
};

}  // namespace warpmat::matmul
