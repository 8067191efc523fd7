// Inline assembly: its operands go into registers, and its text is copied with their names in it.
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InlineAsm.h>

#include "ptx/instructions.h"
#include "ptx/uses.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

/// What stands for `$N`.
struct Placeholder {
  Operand operand;
  bool is_memory = false;
  std::optional<Label> label;
};

/// The width of the register that a constraint asks for, or 0 if it allows none.
int register_width(StringRef letters) {
  for (const char letter : letters) {
    if (letter == 'b') return 1;
    if (one_of(letter, 'c', 'h')) return 16;
    if (one_of(letter, 'r', 'f')) return 32;
    if (one_of(letter, 'l', 'd', 'N')) return 64;
    if (letter == 'q') return 128;
  }
  return 0;
}

class Statement {
 public:
  Statement(Translator& translator, const CallBase& call, ArrayRef<Label> labels = {})
      : t_(translator), call_(call), labels_(labels) {}

  void write() {
    const auto& assembly = *cast<InlineAsm>(call_.getCalledOperand());
    for (const StringRef constraint : llvm::split(assembly.getConstraintString(), ',')) {
      if (constraint.starts_with('!')) {
        placeholders_.push_back({.label = labels_.front()});
        labels_ = labels_.drop_front();
      } else if (!constraint.empty() && constraint[0] != '~') {
        bind(constraint);
      }
    }
    // What the target lacks is left for ptxas to judge, since the text is only skimmed.
    if (!t_.unit.target.ptx && t_.unit.seen_assembly.insert(&assembly).second) {
      t_.unit.admit(assembly.getAsmString());
    }
    print(assembly.getAsmString());
  }

  Parts results() {
    Type* type = call_.getType();
    Operands parts;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Shape& shape = t_.shape(outputs_.size() > 1 ? type->getStructElementType(i) : type);
      append_range(parts, t_.from_register(placeholders_[outputs_[i]].operand, shape));
    }
    return t_.keep(parts);
  }

 private:
  void bind(StringRef constraint) {
    const bool is_output = constraint.consume_front("=");
    const bool is_indirect = constraint.contains('*');
    const StringRef letters = constraint.ltrim("&*%");
    if (is_output && !is_indirect) {
      outputs_.push_back(placeholders_.size());
      placeholders_.push_back({t_.code.fresh(checked_width(letters))});
      return;
    }
    const Use& argument = call_.getArgOperandUse(arguments_++);
    size_t tied = 0;
    if (!letters.getAsInteger(10, tied)) {
      Operand& output = placeholders_[tied].operand;
      const Operand input = in_width(argument, output.bits);
      // A copy of an accumulator that wgmma is still writing would make ptxas wait for it.
      if (input.is_register() && last_uses_.contains(argument)) {
        output = input;
        output.zero_above = output.read_only = false;
      } else {
        t_.code.copy(output, input);
      }
      placeholders_.push_back({output});
    } else if (letters.contains('m') && argument->getType()->isPointerTy()) {
      placeholders_.push_back({t_.code.in_register(t_.scalar(argument)), true});
    } else if (is_indirect) {
      t_.fail("an indirect operand of inline assembly takes the constraint 'm'");
    } else if (letters.find_first_of("ni") != StringRef::npos &&
               (isa<Constant>(argument) || register_width(letters) == 0)) {
      placeholders_.push_back({immediate(*argument)});
    } else {
      placeholders_.push_back({t_.code.in_register(in_width(argument, checked_width(letters)))});
    }
  }

  int checked_width(StringRef letters) {
    const int width = register_width(letters);
    if (width == 0)
      t_.fail("PTX has no constraint '{}'; it has b, c, h, r, f, l, d, N, q, n, i and m",
              letters.str());
    if (width == 128) t_.require("a register of 128 bits", since(Chip::sm_70, ptx_isa(8, 3)));
    return width;
  }

  Operand in_width(const Value* value, int width) {
    return t_.code.plain(
        to_register(t_.code, t_.parts(value), t_.shape(value->getType()).parts, width));
  }

  Operand immediate(const Value& value) {
    const Parts parts = t_.parts(&value);
    Operand operand = parts.size() == 1 ? parts[0] : Operand{.kind = Operand::Kind::reg};
    if (operand.is_register() || (operand.kind == Operand::Kind::symbol && operand.value != 0)) {
      t_.fail("the constraints 'n' and 'i' need a constant, not {}", name_of(value));
    }
    if (operand.bits == 1) operand.value &= 1;
    if (value.getType()->isFloatTy() || value.getType()->isDoubleTy())
      operand.kind = Operand::Kind::float_constant;
    return operand;
  }

  void print(StringRef text) {
    Code& code = t_.code;
    const Label unique = code.fresh_label();
    // The text may write an output before it has read its inputs.
    for (const size_t output : outputs_) code.touch(placeholders_[output].operand);
    code << "\t";
    for (size_t dollar = 0; (dollar = text.find('$')) != StringRef::npos;) {
      code << text.take_front(dollar);
      text = text.drop_front(dollar + 1);
      if (text.consume_front("$")) {
        code << "$";
      } else if (text.consume_front("{:uid}")) {
        code << unique.number;
      } else {
        print_operand(text);
      }
    }
    code << text << "\n";
  }

  /// Takes "0", "{0}" or "{0:r}" from the front of the text.
  void print_operand(StringRef& text) {
    const bool has_braces = text.consume_front("{");
    size_t index = 0;
    if (text.consumeInteger(10, index) || index >= placeholders_.size()) {
      t_.fail(
          "in inline assembly '$' comes before the number of an operand, of which there are {}; "
          "write '$$' for the sign itself",
          placeholders_.size());
    }
    Operand operand = placeholders_[index].operand;
    const std::optional<Label> label = placeholders_[index].label;
    if (has_braces) {
      StringRef modifier;
      std::tie(modifier, text) = text.split('}');
      if (modifier == ":n" && operand.is_constant()) {
        operand = constant(64, -static_cast<uint64_t>(operand.value));
      } else if (!one_of(modifier, "", ":r", ":c") && (modifier != ":l" || !label)) {
        t_.fail(
            "an operand of inline assembly takes the modifiers :r, :c and :n, and a label :l, but "
            "not '{}'",
            modifier.str());
      }
    }
    if (label) {
      t_.code << *label;
    } else {
      placeholders_[index].is_memory ? t_.code << Address{operand} : t_.code << operand;
    }
  }

  Translator& t_;
  const CallBase& call_;
  ArrayRef<Label> labels_;  ///< those that no constraint has taken yet
  SmallVector<Placeholder, 16> placeholders_;
  SmallVector<size_t, 8> outputs_;  ///< the placeholders that the call returns
  unsigned arguments_ = 0;
  LastUses last_uses_;
};

}  // namespace

Parts inline_assembly(Translator& t, const CallBase& call) {
  Statement statement(t, call);
  statement.write();
  return statement.results();
}

Operand jumping_assembly(Translator& t, const CallBrInst& call) {
  Code& code = t.code;
  const auto labels =
      map_to_vector(seq(call.getNumIndirectDests()), [&](unsigned) { return code.fresh_label(); });
  const Label end = code.fresh_label();
  const Operand taken = code.fresh(32);
  code.copy(taken, constant(32, 0));
  Statement statement(t, call, labels);
  statement.write();
  for (const auto [index, label] : enumerate(labels)) {
    code.jump(end);
    code.place(label);
    code.copy(taken, constant(32, index + 1));
  }
  code.place(end);
  t.define(call, statement.results());
  return taken;
}

}  // namespace warpmat::ptx
