#include "catalog/descriptors.h"

#include <algorithm>
#include <array>
#include <bit>

namespace warpmat::catalog {
namespace {

// clang-format off
constexpr BitField wgmma_fields[] = {
  {"start",          0,  14, "the address of the matrix, in units of 16 bytes"},
  {"leading_offset", 16, 14, "the leading dimension byte offset, in units of 16 bytes"},
  {"stride_offset",  32, 14, "the stride dimension byte offset, in units of 16 bytes"},
  {"base_offset",    49, 3,  "bits 7 to 9 of the address at which the swizzle pattern starts"},
  {"swizzle",        62, 2,  "0 none, 1 of 128 bytes, 2 of 64, 3 of 32"},
};

constexpr BitField tcgen05_fields[] = {
  wgmma_fields[0], wgmma_fields[1], wgmma_fields[2],
  {"version",        46, 3,  "always 1"},
  wgmma_fields[3],
  {"absolute",       52, 1,  "on sm_103a, 1 makes leading_offset an address"},
  {"swizzle",        61, 3,  "0 none, 1 of 128 bytes in pieces of 32, 2 of 128, 4 of 64, 6 of 32"},
};

constexpr BitField sparse  {"sparse",   2,  1, "1 for .sp"};
constexpr BitField a_type  {"a_type",   7,  3, "0 f16, 1 bf16, 2 tf32; 0 u8, 1 s8; 0 e4m3, 1 e5m2, 3 e2m3, 4 e3m2, 5 e2m1; 1 for .kind::mxf4 and mxf4nvf4"};
constexpr BitField b_type  {"b_type",   10, 3, "as a_type"};
constexpr BitField negate_a{"negate_a", 13, 1, "floating-point kinds only"};
constexpr BitField negate_b{"negate_b", 14, 1, "floating-point kinds only"};
constexpr BitField trans_a {"trans_a",  15, 1, "1 if A is M-major in shared memory; not for .kind::mxf4 and mxf4nvf4"};
constexpr BitField trans_b {"trans_b",  16, 1, "1 if B is N-major, likewise"};
constexpr BitField n_field {"n",        17, 6, "N / 8"};

constexpr BitField instruction_fields[] = {
  {"selector",  0,  2, "which columns of tensor memory hold the metadata"},
  sparse,
  {"satfinite", 3,  1, ".kind::i8 only"},
  {"d_type",    4,  2, "0 f16, 1 f32, 2 s32"},
  a_type, b_type, negate_a, negate_b, trans_a, trans_b, n_field,
  {"m",         24, 5, "M / 16"},
  {"max_shift", 30, 2, "for .ws, how far B may be shifted when it is reused: 0, 8, 16 or 32"},
};

constexpr BitField scaled_instruction_fields[] = {
  sparse,
  {"byte_b",     4,  2, "the first byte of each column of scale_b that is read"},
  a_type, b_type, negate_a, negate_b, trans_a, trans_b, n_field,
  {"scale_type", 23, 1, "0 ue4m3, 1 ue8m0"},
  {"m",          24, 5, "M / 16, for an M of 128 or 256"},
  {"byte_a",     29, 2, "the first byte of each column of scale_a that is read"},
  {"k96",        31, 1, "on sm_103a, 1 gives the dense 4-bit kinds a K of 96"},
};

constexpr BitField zero_column_fields[] = {
  {"start_counts", 0,  32, "a byte for each part of N: how much of the pattern to skip"},
  {"first_spans",  32, 4,  "a bit for each part of N: the value that the pattern starts with"},
  {"enabled",      39, 1,  "0 leaves all of B as it is"},
  {"skip_span",    40, 8,  "one less than the length of the pattern's runs of zeroed columns"},
  {"use_span",     48, 8,  "one less than the length of its runs of used columns"},
  {"shift",        56, 6,  "the column of B to start at"},
};
// clang-format on

}  // namespace

constinit const BitFields wgmma_descriptor{"wgmma matrix descriptor", wgmma_fields};
constinit const BitFields tcgen05_descriptor{"tcgen05 matrix descriptor", tcgen05_fields};
constinit const BitFields tcgen05_instruction{"tcgen05 instruction descriptor", instruction_fields};
constinit const BitFields tcgen05_scaled_instruction{"tcgen05 block-scaled instruction descriptor",
                                                     scaled_instruction_fields};
constinit const BitFields tcgen05_zero_columns{"tcgen05 zero-column mask descriptor",
                                               zero_column_fields};

uint64_t BitFields::read(uint64_t word, std::string_view field) const {
  const auto found = std::ranges::find(fields, field, &BitField::name);
  return found == fields.end() ? 0 : word >> found->first_bit & ((uint64_t{1} << found->width) - 1);
}

uint64_t BitFields::write(std::string_view field, uint64_t value) const {
  const auto found = std::ranges::find(fields, field, &BitField::name);
  return found == fields.end() ? 0 : value << found->first_bit;
}

const BitFields& bit_fields(const Operand& operand) {
  const std::array formats{&wgmma_descriptor, &tcgen05_descriptor, &tcgen05_instruction,
                           &tcgen05_scaled_instruction, &tcgen05_zero_columns};
  return **std::ranges::find(formats, operand.bit_fields, &BitFields::name);
}

uint64_t type_code(const Operand& operand, Elem type) {
  using enum Elem;
  if (type == e2m1) return operand.run_time_types.size() == 1 ? 1 : 5;
  if (one_of(type, f32, bf16, s8, e5m2)) return 1;
  if (one_of(type, s32, tf32)) return 2;
  return type == e2m3 ? 3 : type == e3m2 ? 4 : 0;
}

std::optional<Elem> described_type(const Form& form, const Operand& operand, uint64_t code) {
  if (operand.name == "d" && form.arithmetic.scale_block > 0) return Elem::f32;
  const auto code_of = [&](Elem type) { return type_code(operand, type); };
  const auto found = std::ranges::find(operand.run_time_types, code, code_of);
  return found == operand.run_time_types.end() ? std::nullopt : std::optional(*found);
}

// The hardware reads atoms: rows of `swizzle.bytes`, eight of them or four with 32-byte pieces.
uint64_t SharedMatrix::bit_address(int mn, int k, int element_bits, int slot_bits) const {
  const int along = transposed ? mn : k;  // the dimension whose elements are adjacent
  const int across = transposed ? k : mn;
  const int per_chunk = 128 / slot_bits;
  const int chunk = along / per_chunk;
  const int chunks_per_row = swizzle.bytes / 16;
  const int atom_rows = 128 / swizzle.piece;

  const bool offsets_swap = transposed && swizzle.bytes == 16;
  const uint32_t next_along = offsets_swap ? stride_offset : leading_offset;
  const uint32_t next_across = offsets_swap ? leading_offset : stride_offset;
  uint32_t address = start + chunk % chunks_per_row * 16 + chunk / chunks_per_row * next_along +
                     across % atom_rows * swizzle.bytes + across / atom_rows * next_across;
  if (leading_is_address &&
      start % swizzle.bytes + chunk * 16 >= static_cast<uint32_t>(swizzle.bytes))
    address += leading_offset - (start / swizzle.bytes + 1) * swizzle.bytes;
  const uint32_t pattern_row = (address >> 7) - base_offset;
  address ^= pattern_row % (swizzle.bytes / swizzle.piece) * swizzle.piece;
  return uint64_t{address} * 8 + static_cast<uint64_t>(along % per_chunk) * element_bits;
}

std::optional<SharedMatrix> decode_descriptor(const BitFields& format, uint64_t descriptor,
                                              bool transposed) {
  const auto field = [&](std::string_view name) {
    return static_cast<uint32_t>(format.read(descriptor, name));
  };
  // wgmma's codes are the high two bits of tcgen05's.
  const uint32_t code = &format == &wgmma_descriptor ? field("swizzle") * 2 : field("swizzle");
  if (code % 2 == 1 && code > 1) return std::nullopt;
  const Swizzle swizzle = code == 0   ? Swizzle{}
                          : code == 1 ? Swizzle{128, 32}
                                      : Swizzle{256 >> code / 2};
  return SharedMatrix{.start = 16 * field("start"),
                      .leading_offset = 16 * field("leading_offset"),
                      .stride_offset = 16 * field("stride_offset"),
                      .base_offset = field("base_offset"),
                      .swizzle = swizzle,
                      .transposed = transposed,
                      .leading_is_address = field("absolute") != 0};
}

uint64_t encode_descriptor(const BitFields& format, const SharedMatrix& matrix) {
  const auto [bytes, piece] = matrix.swizzle;
  const int code = piece == 32 ? 1 : bytes == 16 ? 0 : 2 * std::countr_zero(256U / bytes);
  return format.write("start", matrix.start / 16) |
         format.write("leading_offset", matrix.leading_offset / 16) |
         format.write("stride_offset", matrix.stride_offset / 16) |
         format.write("base_offset", matrix.base_offset) | format.write("version", 1) |
         format.write("swizzle", &format == &wgmma_descriptor ? code / 2 : code);
}

SharedMatrix packed_matrix(int mn, int k, int slot_bits, Swizzle swizzle, bool transposed) {
  const uint32_t atom = 128 / swizzle.piece * swizzle.bytes;
  const int row_bytes = (transposed ? mn : k) * slot_bits / 8;
  const uint32_t atoms_along = (row_bytes + swizzle.bytes - 1) / swizzle.bytes;
  SharedMatrix matrix{.leading_offset = atom,
                      .stride_offset = atom * atoms_along,
                      .swizzle = swizzle,
                      .transposed = transposed};
  if (transposed && swizzle.bytes == 16) std::swap(matrix.leading_offset, matrix.stride_offset);
  return matrix;
}

}  // namespace warpmat::catalog
