#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "sim/machine/lanes.h"
#include "sim/machine/zeros.h"
#include "sim/read/module.h"
#include "target/target.h"

// A kernel and what it calls, decoded once into steps that each act on a whole warp.
namespace warpmat::sim {

class Warp;

/// Where a value is kept: a row with 32 bits for each lane, or 64 if it is wide. A narrower value
/// sits in the low bits, and those above it mean nothing. A predicate is 0 or 1.
struct Slot {
  uint32_t offset : 30 = 0;      ///< in bytes
  uint32_t is_constant : 1 = 0;  ///< in the program's constants, not in a warp's registers
  uint32_t is_wide : 1 = 0;

  constexpr bool operator==(const Slot&) const = default;
};

enum class Flow : uint8_t {
  plain,
  control,  ///< may move lanes to other paths
  branch,
  join,  ///< a label: lanes that are behind may catch up here
};

enum class Guard : uint8_t { none, if_true, if_false };

struct Step {
  void (*run)(Warp&, const void* state) = nullptr;
  const void* state = nullptr;
  uint32_t site = 0;    ///< index into `Program::sites`
  uint32_t target = 0;  ///< of a branch
  uint32_t rank = 0;    ///< of lanes that have parted, those at the lowest rank go first
  Slot predicate;
  Guard guard = Guard::none;
  Flow flow = Flow::plain;
};

/// An instruction of the source.
struct Site {
  const Statement* statement = nullptr;
  uint32_t first_step = 0;
};

/// A parameter or a result of a call: in a register, or else in the frame.
struct Parcel {
  std::optional<Slot> slot;
  uint32_t frame_offset = 0, bytes = 0;
};

struct Routine {
  const Function* function = nullptr;
  uint32_t first_site = 0;
  Slot frame_base;
  uint32_t frame_bytes = 0, frame_alignment = 16;
  std::vector<Parcel> parameters, results;
  std::vector<Slot> registers;  ///< what a recursive call must save
};

/// Bytes that are aligned for the widest vectors.
class Rows {
 public:
  void resize(size_t bytes) { lines_.resize(bytes / sizeof(Line)); }
  void assign_zeros(size_t bytes) { lines_.assign(bytes / sizeof(Line), {}); }
  size_t size() const { return lines_.size() * sizeof(Line); }
  std::byte* data() { return reinterpret_cast<std::byte*>(lines_.data()); }
  const std::byte* data() const { return reinterpret_cast<const std::byte*>(lines_.data()); }

 private:
  struct alignas(64) Line {
    std::array<uint64_t, 8> words;
  };
  std::vector<Line> lines_;
};

/// A register that is set when its warp starts.
struct Preset {
  Slot slot;
  std::function<uint64_t(const Warp&, int lane)> value;
  bool varies_by_lane = false;
};

struct GlobalVariable {
  std::string name;
  Zeros<std::byte> bytes;
  size_t size = 0;
};

struct Program {
  const Module* module = nullptr;
  Target target;  ///< the chip that is simulated
  std::vector<Step> steps;
  std::vector<Site> sites;
  std::deque<Routine> routines;  ///< the kernel comes first
  std::vector<std::unique_ptr<void, void (*)(void*)>> states;

  Rows constants;
  uint32_t register_bytes = 0;
  std::vector<Preset> presets;

  std::deque<GlobalVariable> globals;
  std::vector<std::byte> constant_memory;
  std::vector<uint32_t> parameter_offsets;
  uint32_t parameter_bytes = 0;
  uint32_t static_shared_bytes = 0, dynamic_shared_alignment = 16;

  bool has_dynamic_shared = false;
  bool grows_stack = false;     ///< with alloca
  std::set<std::string> notes;  ///< what the user should know about the results

  /// Where a site is in the program's own source if the PTX says, or else in the PTX.
  Location locate(uint32_t site) const;
  /// A note that quotes a site's line of PTX.
  Note quote(uint32_t site, std::string_view preface) const;
};

}  // namespace warpmat::sim
