#pragma once

#include <string>
#include <vector>

#include "target/launch.h"
#include "warpmat/source.h"

// NVIDIA GPUs, through a CUDA driver that is looked for at run time.
namespace warpmat::gpu {

struct Card {
  int ordinal;
  std::string name;
  int sm;  ///< 90 for an H100
};

/// Throws an `Error` that says why if there is no driver or it finds no card.
std::vector<Card> cards();

/// Copies the buffers to the card, runs the kernel to its end, and copies them back.
void run(const Card& card, const Source& ptx, const Launch& launch);

}  // namespace warpmat::gpu
