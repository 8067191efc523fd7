// The NVVM intrinsics outside the matrix families, written from their PTX in the catalogue.
#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>

#include "ptx/instructions.h"
#include "ptx/real.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

class NvvmCall {
 public:
  NvvmCall(Translator& translator, const CallBase& call, const catalog::nvvm::Family& family)
      : t_(translator), call_(call), family_(family) {}

  Parts translate(StringRef ptx) {
    if (ptx.empty())
      t_.fail("{} has no instruction for {}: {}", t_.unit.target.chip, name(), family_.refusal);
    check_type();
    check_constants();
    results_ = t_.fresh_words(call_.getType());
    read(ptx);
    if (const auto why = t_.unit.admit(text_)) t_.fail("{}", *why);
    t_.unit.asked.add(call_, text_);
    write();
    return t_.from_words(call_.getType(), results_);
  }

 private:
  /// Operands, and the place in the text where they go.
  struct Insertion {
    size_t position;
    Parts operands;
    bool has_offset = false;
  };

  std::string_view name() const { return call_.getCalledFunction()->getName(); }

  void check_type() const {
    if (family_.types.empty()) return;
    const Type* first = call_.getArgOperand(0)->getType();
    const std::string given = name_of(first->isPointerTy() ? *call_.getType() : *first);
    if (!is_contained(warpmat::split(family_.types, '|'), given)) {
      t_.fail("PTX has {} for {}, not for {}", name(),
              fmt::join(warpmat::split(family_.types, '|'), ", "), given);
    }
  }

  void check_constants() {
    for (const catalog::nvvm::Range& range : family_.ranges) {
      const Operand given = t_.scalar(call_.getArgOperand(range.argument));
      if (!given.is_constant() || (given.value >= range.lowest && given.value <= range.highest &&
                                   given.value % range.step == 0))
        continue;
      const std::string steps = range.step > 1 ? formatted("a multiple of {} ", range.step) : "";
      t_.fail("argument {} of {} must be {}, not {}", range.argument, name(),
              range.lowest == range.highest
                  ? std::to_string(range.lowest)
                  : formatted("{}from {} to {}", steps, range.lowest, range.highest),
              given.value);
    }
    const catalog::nvvm::Newer& newer = family_.newer;
    if (newer.needs == nullptr) return;
    const int64_t given = t_.scalar(call_.getArgOperand(newer.argument)).value;
    if (given >= newer.lowest)
      t_.require(formatted("{} with the value {}", name(), given), *newer.needs);
  }

  /// Makes the operands ready, and settles the text.
  void read(StringRef ptx) {
    while (!ptx.empty()) {
      const StringRef literal = ptx.take_front(ptx.find('#'));
      text_ += literal;
      ptx = ptx.drop_front(literal.size());
      if (!ptx.consume_front("#")) return;

      int index = 0;
      if (ptx.consumeInteger(10, index)) {
        read_letter(ptx[0], ptx.drop_front());
        ptx = ptx.drop_front();
        continue;
      }
      if (!ptx.starts_with("(")) highest_ = std::max(highest_, index);
      if (index < 0) index += call_.arg_size();
      if (ptx.consume_front("(")) {
        StringRef alternatives;
        std::tie(alternatives, ptx) = ptx.split(')');
        read(alternative(alternatives, index));
      } else {
        insert_argument(
            index, ptx.starts_with("]") && call_.getArgOperand(index)->getType()->isPointerTy());
      }
    }
  }

  void read_letter(char letter, StringRef rest) {
    switch (letter) {
      case 'd': return insert(results_.first(results_.size() - (rest.starts_with("|") ? 1 : 0)));
      case 'p': return insert(results_.last(1));
      case 'n': return insert_argument(++highest_, false);
      case 'l': return insert_argument(highest_, false);
      case 'u':
      case 'i':
        if (t_.unit.samplers_are_apart.value_or(letter == 'i') != (letter == 'i')) {
          t_.fail("a module reads all of its textures with separate samplers, or all as unified");
        }
        t_.unit.samplers_are_apart = letter == 'i';
        return;
      case 'w': text_ += std::to_string(results_[0].bits); return;
      case 'a':
        text_ += std::to_string(t_.shape(call_.getArgOperand(0)->getType()).parts[0].bits);
        return;
      case 'f':
        text_ +=
            float_type(format_of(t_, call_.getType()), call_.getType()->isVectorTy()).substr(1);
        return;
      default:
        text_ += qualifier(space_of_argument(0));
        if (letter == 'S' && space_of_argument(0) == Space::shared) text_ += "::cta";
    }
  }

  StringRef alternative(StringRef alternatives, int index) {
    const Operand given = t_.scalar(call_.getArgOperand(index));
    if (!given.is_constant() || given.unsigned_value() > alternatives.count('|')) {
      t_.fail("argument {} of {} must be a constant from 0 to {}", index, name(),
              alternatives.count('|'));
    }
    return *std::next(llvm::split(alternatives, '|').begin(), given.unsigned_value());
  }

  /// The space in which the instruction takes a pointer.
  Space space_of_argument(int index) {
    const Value* pointer = call_.getArgOperand(index);
    const Space declared = t_.space_of(pointer->getType());
    if (index > 0 || family_.spaces.empty()) return declared;
    const Space known = declared == Space::generic ? t_.scalar(pointer).space : declared;
    return is_contained(family_.spaces, known) ? known : Space::generic;
  }

  void insert(Parts operands, bool has_offset = false) {
    insertions_.push_back({text_.size(), operands, has_offset});
  }

  void insert_argument(int index, bool is_address) {
    Code& code = t_.code;
    const Value* value = call_.getArgOperand(index);
    if (is_address) {
      const Space space = space_of_argument(index);
      Operand pointer = convert_space(t_, t_.scalar(value), t_.space_of(value->getType()), space);
      if (pointer.space != Space::generic) pointer = code.plain(pointer);
      return insert(t_.keep(address(code, pointer, space).base), true);
    }
    if (value->getType()->isIntegerTy(128)) {
      return insert(
          t_.keep(to_register(code, t_.parts(value), t_.shape(value->getType()).parts, 128)));
    }
    const Parts words = t_.words(value);
    // Not every operand may be a number, and ptxas folds the register that holds one.
    const bool may_be_number =
        call_.paramHasAttr(index, Attribute::ImmArg) ||
        std::ranges::count(family_.ranges, index, &catalog::nvvm::Range::argument) > 0;
    insert(t_.each(words.size(), [&](size_t i) {
      return may_be_number && words[i].is_constant()
                 ? constant(64, words[i].bits == 16 ? words[i].unsigned_value() : words[i].value)
                 : code.in_register(words[i]);
    }));
  }

  void write() {
    Code& code = t_.code;
    const StringRef text = text_;
    size_t written = 0;
    code << "\t";
    for (const auto& [position, operands, has_offset] : insertions_) {
      code << text.slice(std::exchange(written, position), position) << List{operands};
      if (has_offset && operands[0].value != 0) code << "+" << operands[0].value;
    }
    code << text.substr(written) << (text.starts_with("{") ? "\n" : ";\n");
  }

  Translator& t_;
  const CallBase& call_;
  const catalog::nvvm::Family& family_;
  Parts results_;
  SmallString<128> text_;
  SmallVector<Insertion, 8> insertions_;
  int highest_ = -1;
};

}  // namespace

Parts nvvm_intrinsic(Translator& t, const CallBase& call,
                     const catalog::nvvm::Intrinsic& intrinsic) {
  return NvvmCall(t, call, *intrinsic.family).translate(intrinsic.ptx);
}

}  // namespace warpmat::ptx
