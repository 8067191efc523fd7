#pragma once

#include <array>
#include <cstring>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/SmallVector.h>

#include "ptx/listing.h"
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

inline constexpr std::string_view label_prefix = "$L__BB";

struct Label {
  uint32_t number;
};

/// A phi's register, and what an edge gives it: a constant or a plain register.
struct Move {
  Operand to, from;
};

struct Loop {
  Label header;
  bool has_one_latch;
};

/// The text of a function's body as it grows. An instruction whose only effect is its result is
/// left out in the end if nothing has read that, so a caller may ask for a value and then find a
/// better way.
class Code {
 public:
  /// Starts a function of about so many instructions, and keeps the memory of the last one.
  void clear(size_t instructions);
  /// Appends the register declarations and the instructions that are needed.
  void finish(std::string& out);

  Operand fresh(int bits);
  Label fresh_label();
  /// `name` must outlive the function.
  Operand symbol(std::string_view name, int bits);

  /// The result of an instruction that has no other effect. It takes up to four inputs.
  Operand make(int bits, Opcode opcode, Parts inputs);
  Operand make(int bits, Opcode opcode, Inputs inputs) {
    return make(bits, opcode, Parts(inputs.begin(), inputs.size()));
  }
  /// An instruction that stays. A register that it writes is simply one of the operands.
  void emit(Opcode opcode, Inputs operands = {});
  void copy(Operand to, Operand from);
  /// Counts as a use of a register here, without showing it.
  void touch(Operand operand);
  void place(Label label);
  void jump(Label label);
  void jump_if(Operand condition, bool wanted, Label label);

  /// Writes the phis of a later block. The values must be ready.
  void move_forward(std::span<const Move> moves);
  /// Writes the phis of a loop, all at once, and goes to its header.
  void repeat(const Loop& loop, std::span<Move> moves);
  /// The same if the condition is as wanted. Otherwise goes to `exit`, or on if that is next.
  void repeat_if(Operand condition, bool wanted, const Loop& loop, std::span<Move> moves,
                 Label exit, bool exit_is_next);
  /// Notes that a block's branches have all been written.
  void end_block();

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
  /// Says that `write` writes just one instruction, whose results may then overwrite its inputs.
  template <class Write>
  void as_one_instruction(Write&& write) {
    const Listing::Line line = begin_line();
    write();
    end_line(line, true);
  }

  /// The operand as an instruction can take it: a number, or a register of its own width.
  Operand plain(Operand operand) {
    const bool is_ready =
        operand.is_slice() && operand.shift == 0 && operand.reg == reg_for(operand.bits);
    return is_ready ? operand : materialise(operand);
  }
  /// The same for the source of a `mov`, which takes any number as it is.
  Operand movable(Operand operand) {
    return operand.is_constant() && operand.space == Space::generic ? operand : plain(operand);
  }
  Operand in_register(Operand operand);
  /// The register that joins two halves, and the high half of a register.
  Operand join(Operand low, Operand high);
  Operand high_half(Operand whole);

  /// Whether the generic address of a kernel's parameter has been taken.
  bool exposes_parameter() const { return exposes_parameter_; }

 private:
  char* room(size_t bytes) {
    if (size_ + bytes > text_.size()) grow(size_ + bytes);
    return text_.data() + size_;
  }
  void grow(size_t bytes);
  void print(Operand operand);
  void print(Opcode opcode, Operand result, Parts inputs);
  uint32_t position() const { return listing_.mentions.size(); }
  Listing::Line begin_line() const { return {static_cast<uint32_t>(size_), 0, position()}; }
  void end_line(Listing::Line line, bool is_forced = false);
  void save_overwritten(std::span<Move> moves);
  Listing::Edge& add_edge(std::span<const Move> moves, const Loop* loop);
  void print_text(std::string& out) const;
  Operand materialise(Operand operand);
  Operand cut_out(Operand slice);
  Operand to_generic(Operand pointer);

  /// What a register is called: its kind, and its number among those.
  struct Name {
    uint32_t number : 29;
    Reg kind : 3;
  };

  llvm::SmallVector<char, 0> text_;
  size_t size_ = 0;
  std::array<uint32_t, 5> counts_{};  ///< of each kind of register
  std::vector<Name> names_;
  std::vector<uint32_t> labels_;  ///< the position of each
  Listing listing_;
  size_t ended_edges_ = 0;
  std::vector<std::string_view> symbols_;
  bool exposes_parameter_ = false;
};

}  // namespace warpmat::ptx
