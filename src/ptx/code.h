#pragma once

#include <array>
#include <cstring>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/operand.h"

namespace warpmat::ptx {

/// An opcode in pieces, which are written with nothing between them.
using Opcode = std::initializer_list<std::string_view>;
using Inputs = std::initializer_list<Operand>;

/// What goes between square brackets: a register, symbol or number, and an offset that fits.
struct Address {
  Operand base;
  Space space = Space::generic;
};

/// Plain operands with commas between them, in braces if asked.
struct List {
  Parts operands;
  bool in_braces = false;
};

struct Label {
  uint32_t number;
};

/// The text of a function's body as it grows. An instruction whose only effect is its result is
/// left out in the end if nothing has read that, so a caller may ask for a value and then find a
/// better way.
class Code {
 public:
  /// Starts a function, and keeps the memory of the last one.
  void clear();
  /// Appends the register declarations and the instructions that are needed.
  void finish(std::string& out);

  Operand fresh(int bits);
  Label fresh_label() { return {labels_++}; }
  /// `name` must outlive the function.
  Operand symbol(std::string_view name, int bits);

  /// The result of an instruction that has no other effect. It takes up to four inputs.
  Operand make(int bits, Opcode opcode, Parts inputs);
  Operand make(int bits, Opcode opcode, Inputs inputs) {
    return make(bits, opcode, Parts(inputs.begin(), inputs.size()));
  }
  /// An instruction that stays. A register that it writes is simply one of the operands.
  void emit(Opcode opcode, Inputs operands = {});
  /// A move that stays only if later text reads `to`.
  void copy_forward(Operand to, Operand from);
  void copy(Operand to, Operand from);
  void place(Label label);
  void jump(Label label);
  void jump_if(Operand condition, bool wanted, Label label);

  /// These write an instruction piece by piece. It stays, and its operands must be plain already.
  Code& operator<<(std::string_view text) {
    std::memcpy(room(text.size()), text.data(), text.size());
    size_ += text.size();
    return *this;
  }
  Code& operator<<(int64_t number);
  Code& operator<<(Opcode opcode);
  Code& operator<<(Operand operand);
  Code& operator<<(const Address& address);
  Code& operator<<(List list);
  Code& operator<<(Label label);

  /// The operand as an instruction can take it: a number, or a register of its own width.
  Operand plain(Operand operand) {
    const bool is_ready =
        operand.is_slice() && operand.shift == 0 && operand.reg == reg_for(operand.bits);
    return is_ready ? operand : materialise(operand);
  }
  Operand in_register(Operand operand);
  /// The register that joins two halves, and the high half of a register.
  Operand join(Operand low, Operand high);
  Operand high_half(Operand whole);

  /// Whether the generic address of a kernel's parameter has been taken.
  bool exposes_parameter() const { return exposes_parameter_; }

 private:
  /// An instruction that may be left out. Registers are named by `Operand::id`.
  struct Optional {
    uint32_t begin, end, result;
    std::array<uint32_t, 4> reads;
  };

  char* room(size_t bytes) {
    if (size_ + bytes > text_.size()) text_.resize(2 * (size_ + bytes));
    return text_.data() + size_;
  }
  void print(Operand operand);
  void print(Opcode opcode, Operand result, Parts inputs);
  void mark_optional(size_t begin, Operand result, Parts inputs);
  Operand materialise(Operand operand);
  Operand cut_out(Operand slice);
  Operand to_generic(Operand pointer);

  std::string text_;
  size_t size_ = 0;
  std::array<uint32_t, 5> registers_{};
  uint32_t labels_ = 0;
  std::vector<uint8_t> needed_;  ///< by `Operand::id`
  std::vector<Optional> optional_;
  std::vector<std::string_view> symbols_;
  bool exposes_parameter_ = false;
};

}  // namespace warpmat::ptx
