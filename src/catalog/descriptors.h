#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "catalog/form.h"

// The descriptors of wgmma and tcgen05, and the layouts in shared memory that they describe.
namespace warpmat::catalog {

struct BitField {
  std::string_view name;
  int first_bit, width;
  std::string_view description;
};

struct BitFields {
  std::string_view name;  ///< as in `Operand::bit_fields`
  std::span<const BitField> fields;

  /// The field of that name in `word`, or 0 if this format has none.
  uint64_t read(uint64_t word, std::string_view field) const;
  /// A word with `value` in the field of that name, and zeros elsewhere.
  uint64_t write(std::string_view field, uint64_t value) const;
};

extern const BitFields wgmma_descriptor;
extern const BitFields tcgen05_descriptor;
extern const BitFields tcgen05_instruction;
extern const BitFields tcgen05_scaled_instruction;
extern const BitFields tcgen05_zero_columns;

const BitFields& bit_fields(const Operand& operand);

/// The type that a code in the "a_type", "b_type" or "d_type" of an instruction descriptor stands
/// for in this operand of a tcgen05.mma.
std::optional<Elem> described_type(const Form& form, const Operand& operand, uint64_t code);
/// The reverse.
uint64_t type_code(const Operand& operand, Elem type);

/// Within each `bytes` of a row, 16-byte pieces change places by the row's number, so that a column
/// spreads over the banks. tcgen05 can also move pieces of 32 bytes.
struct Swizzle {
  int bytes = 16;  ///< 16 for none, 32, 64 or 128
  int piece = 16;
};

/// A matrix in shared memory, as a descriptor gives it. All distances are in bytes.
struct SharedMatrix {
  uint32_t start = 0;
  uint32_t leading_offset = 0;
  uint32_t stride_offset = 0;
  uint32_t base_offset = 0;  ///< bits 7 to 9 of where the swizzle pattern starts
  Swizzle swizzle;
  bool transposed = false;          ///< M- or N-major instead of K-major
  bool leading_is_address = false;  ///< where the chunks past the end of a row go on

  /// The address in bits of an element: `mn` is its row in A or its column in B. Under
  /// .kind::f8f6f4 each 16 narrow elements are padded to 16 bytes, and `slot_bits` is 8.
  uint64_t bit_address(int mn, int k, int element_bits, int slot_bits) const;
};

/// Nothing if the descriptor's swizzle code is not a valid one.
std::optional<SharedMatrix> decode_descriptor(const BitFields& format, uint64_t descriptor,
                                              bool transposed);
/// The reverse, but for `transposed`, which is an operand of its own.
uint64_t encode_descriptor(const BitFields& format, const SharedMatrix& matrix);

/// The tightest `SharedMatrix` at address 0 for `mn` rows of A or columns of B, each of `k`
/// elements.
SharedMatrix packed_matrix(int mn, int k, int slot_bits, Swizzle swizzle, bool transposed);

}  // namespace warpmat::catalog
