#pragma once

#include <memory>

#include "matmul/emit/shared_tile.h"
#include "matmul/emit/work.h"

namespace warpmat::matmul {

/// A factor's tile of one step, and where it goes within a stage.
struct StagedFactor {
  View view;
  tile::Tile tile;
  SharedTile shared;
};

/// Brings the factors of one step after another into shared memory, with every thread of a block.
class Copier {
 public:
  virtual ~Copier() = default;

  /// Starts to copy a step to the stage that is so many bytes in. Past the end of the work, it
  /// leaves anything there.
  virtual void start(Int step, Int stage) = 0;
  /// Completes this thread's part of the oldest copy, when all stages but one have been started.
  virtual void complete() = 0;
};

std::unique_ptr<Copier> make_copier(Builder& out, const Problem& problem, const Unit& unit,
                                    const Schedule& schedule, const Work& work,
                                    std::span<const StagedFactor> factors);

}  // namespace warpmat::matmul
