#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "warpmat/diagnostic.h"
#include "warpmat/source.h"

namespace warpmat {

/// A dense array in row-major order and the host's byte order. The kernel changes it in place.
struct Array {
  std::string name;   ///< for messages
  std::string dtype;  ///< NumPy's kind and size: "f2", "i4", "u1", or "V2" for raw bits
  std::vector<long> shape;
  std::span<std::byte> bytes;
  std::string format;  ///< of raw bits, if it is known: "bf16", "e4m3"
};

/// The descriptor through which tensor copies (TMA) reach an array.
struct TensorMap {
  Array array;
  std::vector<long> box;  ///< the shape of what one copy moves
  long swizzle = 0;       ///< 0, 32, 64 or 128 bytes
  std::string settings;   ///< the rest, as on the command line: "fill=nan:steps=2x1"
};

/// A pointer or a tensor map inside the struct that the last argument before it passes by value.
struct Field {
  long offset = 0;  ///< in bytes
  std::variant<Array, TensorMap> value;
};

/// A number is given as text, such as "-3" or "1e-5", and takes its parameter's type.
using Argument = std::variant<std::string, Array, TensorMap, Field>;

/// The widest vector instructions that the simulator may use. The results are the same with all.
enum class HostVectors : uint8_t { baseline, avx2, avx512 };

struct SimulatorOptions {
  int threads = 0;         ///< 0: one for each core
  uint64_t max_steps = 0;  ///< about the most warp instructions for a block; 0: no limit
  bool check_races = true;
  bool stats = false;
  HostVectors vectors = HostVectors::avx512;
  /// Called about once a second, on the caller's thread. Returning false stops the run.
  std::function<bool(uint64_t blocks_done, uint64_t blocks)> progress;
};

enum class Device : uint8_t {
  automatic,  ///< a GPU that is the target's chip, or else the simulator
  simulator,
  gpu,
};

struct RunOptions {
  std::string target;       ///< "sm_90a" and the like
  std::string ptx, family;  ///< as for `compile`
  int wave = 0;             ///< likewise
  std::string schedule;     ///< likewise
  bool tf32 = false;        ///< likewise
  Device device = Device::automatic;
  bool timed = false;  ///< also times the kernel, for which it needs a GPU
  std::string kernel;  ///< may be empty if there is only one
  /// One to three sizes. Empty: what the kernel requires, or else one block of one warp.
  std::vector<long> grid, cluster, block;
  long shared_bytes = 0;  ///< of dynamic shared memory
  SimulatorOptions simulator;
};

/// What one instruction did over the whole run.
struct InstructionStats {
  Location where;
  std::string opcode;
  uint64_t executions = 0;      ///< by a warp or a part of one
  uint64_t bank_conflicts = 0;  ///< passes over shared memory beyond the fewest for its size
  uint64_t sectors = 0;         ///< 32-byte pieces of global memory
};

struct RunReport {
  std::string device;              ///< "the simulator", or the GPU's name
  std::string printed;             ///< by the kernel's printf, block by block
  std::vector<std::string> notes;  ///< on arithmetic that is only assumed
  uint64_t instructions = 0;       ///< executed by warps, on the simulator
  std::vector<InstructionStats> stats;
  double microseconds = 0;  ///< if it was timed
};

/// Runs a kernel of a `.ptx`, `.mlir`, `.ll` or `.bc` source, with an argument for each parameter.
/// After a failure the arrays hold whatever the kernel had written.
Result<RunReport> run(const Source& source, std::span<const Argument> arguments,
                      const RunOptions& options);

}  // namespace warpmat
