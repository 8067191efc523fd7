#pragma once

#include <functional>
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

/// Copies the buffers, which all the launches share, to the card, runs the kernels one after
/// another, and copies the buffers back. The code is PTX or a cubin.
void run(const Card& card, const Source& code, std::span<const Launch> launches);

/// The same, and then times them on so many copies of the buffers that none stays in the cache.
/// Returns the median, in microseconds.
double time(const Card& card, const Source& code, std::span<const Launch> launches);

/// Puts something on a stream.
using Work = std::function<void(void* stream)>;
/// Makes the work for one copy of the buffers.
using Preparation = std::function<Work(std::span<const uint64_t> addresses)>;

/// The same for any work, such as a library's.
double time(const Card& card, std::span<const Buffer> buffers, const Preparation& prepare_for);

}  // namespace warpmat::gpu
