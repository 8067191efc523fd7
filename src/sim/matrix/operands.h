#pragma once

#include <functional>
#include <map>

#include "catalog/modifiers.h"
#include "sim/arithmetic/product.h"
#include "sim/decode/instruction.h"
#include "sim/matrix/rearrangement.h"

namespace warpmat::sim {

/// Words of the calling thread's own, aligned for vectors. Each `Tag` has a different buffer.
template <class Tag>
uint32_t* scratch(size_t words) {
  thread_local Rows rows;
  const size_t bytes = (words / 32 + 1) * 32 * sizeof(uint32_t);
  if (rows.size() < bytes) rows.resize(bytes);
  return reinterpret_cast<uint32_t*>(rows.data());
}

/// An instruction of the catalogue, with its written operands matched to those of its form.
class MatrixInstruction {
 public:
  explicit MatrixInstruction(Instruction& written);

  bool has(std::string_view name) const { return written_.contains(name); }
  const catalog::Operand& operand(std::string_view name) const { return *form.find(name); }
  Fragment fragment(std::string_view name);
  Slot value(std::string_view name);
  Address address(std::string_view name);

  /// Where a matrix has an element, in bits.
  using Position = std::function<size_t(const catalog::Place&)>;
  /// Where a fragment that has been read out has it.
  size_t in_registers(const catalog::Operand& of, const catalog::Place& place) const;
  /// The places of an operand in one warp.
  std::vector<catalog::Place> places(const catalog::Operand& of,
                                     const catalog::Settings& also = {}) const;
  Rearrangement from_registers(std::string_view name, const Position& position, size_t words,
                               const catalog::Settings& also = {}) const;
  Rearrangement to_registers(std::string_view name, const Position& position) const;

  /// What `make` returns, made once for all instructions of this form with these settings.
  template <class Make>
  const auto& plan(Make make) {
    return in.build.shared(key(), make);
  }

  /// How the chip multiplies these types in this form. If nobody knows, the user is told.
  catalog::Numerics numerics(Elem a, Elem b, Elem d) const;

  Instruction& in;
  const catalog::Form& form;
  catalog::Settings settings;  ///< the operands that are constants

 private:
  std::string key() const;

  std::map<std::string_view, const Operand*> written_;
};

/// What to tell the user about a rule. Empty unless it is only assumed.
std::string assumption(const catalog::Form& form, Chip chip, const catalog::Numerics& rule);

void decode_product(MatrixInstruction& matrix);
void decode_tile_transfer(MatrixInstruction& matrix);
void decode_row_transfer(MatrixInstruction& matrix);
void decode_transpose(MatrixInstruction& matrix);

}  // namespace warpmat::sim
