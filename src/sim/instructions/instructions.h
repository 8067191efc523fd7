#pragma once

#include <span>

#include "sim/decode/instruction.h"

// Each file here decodes one group of instructions, and lists them in a table.
namespace warpmat::sim {

/// Looked at first, for an instruction that has a floating-point type.
std::span<const Opcode> float_opcodes();

std::span<const Opcode> async_copy_opcodes();
std::span<const Opcode> atomic_opcodes();
std::span<const Opcode> barrier_opcodes();
std::span<const Opcode> bit_opcodes();
std::span<const Opcode> bulk_copy_opcodes();
std::span<const Opcode> compare_opcodes();
std::span<const Opcode> control_opcodes();
std::span<const Opcode> convert_opcodes();
std::span<const Opcode> integer_opcodes();
std::span<const Opcode> matrix_opcodes();
std::span<const Opcode> mbarrier_opcodes();
std::span<const Opcode> move_opcodes();
std::span<const Opcode> tensor_core_opcodes();
std::span<const Opcode> tensor_map_opcodes();
std::span<const Opcode> video_opcodes();
std::span<const Opcode> warp_opcodes();
std::span<const Opcode> wave_opcodes();

inline constexpr std::array opcode_tables = {
    async_copy_opcodes, atomic_opcodes,  barrier_opcodes,     bit_opcodes,        bulk_copy_opcodes,
    compare_opcodes,    control_opcodes, convert_opcodes,     integer_opcodes,    matrix_opcodes,
    mbarrier_opcodes,   move_opcodes,    tensor_core_opcodes, tensor_map_opcodes, video_opcodes,
    warp_opcodes,       wave_opcodes,
};

/// For any row of the catalogue.
void decode_matrix(Instruction& in);

/// Rejects an instruction outside the catalogue that the module's target or version lacks.
void check_available(const Instruction& in);

/// For what has no effect on a simulated kernel, such as a prefetch.
void decode_nothing(Instruction& in);

/// vprintf and the like, which the driver provides. Says whether `function` is one.
bool decode_system_call(Instruction& in, const Function& function,
                        std::span<const Parcel> arguments, std::span<const Parcel> results);

/// Where a lane's parameter or result is, given the start of its frame.
std::byte* parcel_bytes(Warp& warp, int lane, const Parcel& parcel, uint32_t frame);
/// The start of the frame that a lane is in.
uint32_t frame_of(const Thread& thread);

}  // namespace warpmat::sim
