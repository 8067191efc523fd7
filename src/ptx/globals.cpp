#include "ptx/globals.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Operator.h>
#include <llvm/Support/SaveAndRestore.h>

#include "ptx/signature.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

template <class... Args>
[[noreturn]] void fail_at(const Unit& unit, const GlobalVariable& variable,
                          fmt::format_string<Args...> format, Args&&... arguments) {
  fail(unit.where(), "in variable '{}': {}", variable.getName().str(),
       formatted(format, std::forward<Args>(arguments)...));
}

/// The bytes of a variable up to the last that is not zero, and the addresses among them.
class Initialiser {
 public:
  Initialiser(Unit& unit, const GlobalVariable& variable) : unit_(unit), variable_(variable) {
    if (!variable.isDeclarationForLinker()) add(*variable.getInitializer(), 0);
  }

  bool empty() const { return bytes_.empty(); }
  std::vector<const GlobalVariable*> needs;

  /// Whether it can be written in words of 64 bits, as an address must be before PTX 7.1.
  bool fits_words(uint64_t size) const {
    return !addresses_.empty() && size % 8 == 0 && all_of(addresses_, [](const Link& link) {
      return link.offset % 8 == 0 && link.bytes == 8;
    });
  }

  std::string text(size_t word_bytes) {
    if (word_bytes == 1 && !addresses_.empty()) {
      const auto why =
          unit_.need("an address that is not aligned", since(Chip::sm_70, ptx_isa(7, 1)));
      if (why) fail_at(unit_, variable_, "{}", *why);
    }
    bytes_.resize(alignTo(bytes_.size(), word_bytes));
    std::string text;
    auto link = addresses_.begin();
    for (size_t offset = 0; offset < bytes_.size(); offset += word_bytes) {
      text += offset == 0 ? "" : offset % 32 == 0 ? ",\n\t" : ", ";
      if (link != addresses_.end() && offset >= link->offset + link->bytes) ++link;
      if (link == addresses_.end() || offset < link->offset) {
        uint64_t word = 0;
        std::memcpy(&word, &bytes_[offset], word_bytes);
        text += fmt::format_int(word).c_str();
      } else {
        text +=
            word_bytes == 8
                ? link->text
                : formatted("{:#x}({})", uint64_t{0xff} << 8 * (offset - link->offset), link->text);
      }
    }
    return text;
  }

 private:
  struct Link {
    uint64_t offset, bytes;
    std::string text;
  };

  uint8_t* room(uint64_t offset, uint64_t size) {
    if (offset + size > most_initialiser_bytes)
      fail_at(unit_, variable_, "an initialiser has at most {} MiB", most_initialiser_bytes >> 20);
    bytes_.resize(std::max<size_t>(bytes_.size(), offset + size));
    return &bytes_[offset];
  }

  void add_bits(const APInt& number, uint64_t first_bit) {
    uint8_t* start = room(first_bit / 8, divideCeil(first_bit % 8 + number.getBitWidth(), 8));
    for (unsigned bit = 0; bit < number.getActiveBits(); ++bit) {
      start[(first_bit % 8 + bit) / 8] |= static_cast<int>(number[bit]) << (first_bit + bit) % 8;
    }
  }

  void add(const Constant& value, uint64_t first_bit) {
    if (isa<UndefValue>(value) || value.isNullValue()) return;
    const SaveAndRestore nested(depth_, depth_ + 1);
    if (depth_ > most_depth)
      fail_at(unit_, variable_, "a constant is nested at most {} deep", most_depth);
    const DataLayout& layout = unit_.layout;
    Type* type = value.getType();
    if (const auto* data = dyn_cast<ConstantDataSequential>(&value)) {
      const StringRef raw = data->getRawDataValues();
      std::memcpy(room(first_bit / 8, raw.size()), raw.data(), raw.size());
    } else if (auto* record = dyn_cast<StructType>(type)) {
      for (unsigned i = 0; i < record->getNumElements(); ++i) {
        add(*value.getAggregateElement(i),
            first_bit + layout.getStructLayout(record)->getElementOffsetInBits(i));
      }
    } else if ((type->isArrayTy() || type->isVectorTy()) && !isa<ConstantExpr>(value)) {
      Type* element = type->getContainedType(0);
      const uint64_t stride = type->isArrayTy() ? layout.getTypeAllocSizeInBits(element)
                                                : layout.getTypeSizeInBits(element);
      for (unsigned i = 0; const Constant* one = value.getAggregateElement(i); ++i)
        add(*one, first_bit + i * stride);
    } else if (const auto* integer = dyn_cast<ConstantInt>(&value)) {
      add_bits(integer->getValue(), first_bit);
    } else if (const auto* real = dyn_cast<ConstantFP>(&value)) {
      add_bits(real->getValue().bitcastToAPInt(), first_bit);
    } else {
      add_address(value, first_bit / 8);
    }
  }

  void add_address(const Constant& value, uint64_t offset) {
    const uint64_t bits = unit_.layout.getTypeSizeInBits(value.getType());
    const Value* base = &value;
    int64_t addend = 0;
    std::optional<unsigned> space;
    while (!isa<GlobalObject, ConstantInt, ConstantPointerNull>(base)) {
      if (!space && base->getType()->isPointerTy())
        space = base->getType()->getPointerAddressSpace();
      if (base->getType()->isVectorTy() ||
          unit_.layout.getTypeSizeInBits(base->getType()) < std::min<uint64_t>(bits, 32) ||
          !step(base, addend)) {
        fail_at(unit_, variable_, "PTX takes only numbers and addresses plus offsets, not {}",
                name_of(value));
      }
    }
    const auto* target = dyn_cast<GlobalObject>(base);
    if (target == nullptr) {
      const auto* number = dyn_cast<ConstantInt>(base);
      return add_bits(
          APInt(64, addend + (number != nullptr ? number->getLimitedValue() : 0)).zextOrTrunc(bits),
          8 * offset);
    }
    std::string text(unit_.refer_to(*target));
    if (const auto* other = dyn_cast<GlobalVariable>(target)) {
      if (!one_of(space_of(*other), Space::global, Space::constant)) {
        fail_at(unit_, variable_, "an initialiser cannot point into {} memory", space_of(*other));
      }
      needs.push_back(other);
      if (space.value_or(other->getAddressSpace()) == 0) text = formatted("generic({})", text);
    }
    if (addend != 0) text += formatted("+{}", addend);
    room(offset, divideCeil(bits, 8));
    addresses_.push_back({offset, std::min<uint64_t>(8, divideCeil(bits, 8)), std::move(text)});
  }

  /// Goes from an address to the one that it is made from.
  bool step(const Value*& base, int64_t& addend) const {
    const unsigned opcode = Operator::getOpcode(base);
    if (const auto* gep = dyn_cast<GEPOperator>(base)) {
      APInt offset(unit_.layout.getIndexTypeSizeInBits(gep->getType()), 0);
      if (!gep->accumulateConstantOffset(unit_.layout, offset)) return false;
      addend += offset.getSExtValue();
    } else if (one_of(opcode, Instruction::Add, Instruction::Sub)) {
      const auto* number = dyn_cast<ConstantInt>(cast<User>(base)->getOperand(1));
      if (number == nullptr || number->getBitWidth() > 64) return false;
      addend += opcode == Instruction::Add ? number->getSExtValue() : -number->getZExtValue();
    } else if (!isa<GlobalAlias>(base) && !Instruction::isCast(opcode)) {
      return false;
    }
    base = cast<User>(base)->getOperand(0);
    return true;
  }

  Unit& unit_;
  const GlobalVariable& variable_;
  std::vector<uint8_t> bytes_;
  std::vector<Link> addresses_;
  int depth_ = 0;
};

using Annotations = DenseMap<const Value*, StringRef>;

/// Which variables are "managed", or a "texture", "surface" or "sampler".
Annotations annotations_of(const Module& module) {
  Annotations found;
  const NamedMDNode* all = module.getNamedMetadata("nvvm.annotations");
  if (all == nullptr) return found;
  for (const MDNode* entry : all->operands()) {
    if (entry->getNumOperands() < 3) continue;
    const auto* key = dyn_cast_or_null<MDString>(entry->getOperand(1));
    const auto* variable = mdconst::dyn_extract_or_null<GlobalVariable>(entry->getOperand(0));
    if (key != nullptr && variable != nullptr) found[variable] = key->getString();
  }
  return found;
}

std::string definition(Unit& unit, const GlobalVariable& variable, Initialiser& initialiser,
                       StringRef annotation) {
  const Space space = space_of(variable);
  const std::string_view name = unit.name(variable);
  const bool is_common = variable.hasCommonLinkage() && space == Space::global;
  const std::string_view linkage = is_common ? ".common " : linkage_of(variable);
  if (one_of(annotation, "texture", "surface")) {
    if (space != Space::global)
      fail_at(unit, variable, "a {} is in global memory", annotation.str());
    return formatted("{}.global .{}ref {};\n", linkage, annotation == "texture" ? "tex" : "surf",
                     name);
  }
  if (!one_of(space, Space::global, Space::shared, Space::constant)) {
    fail_at(unit, variable, "a variable is in address space 0, 1, 3 or 4, not {}",
            variable.getAddressSpace());
  }
  if (variable.isThreadLocal())
    fail_at(
        unit, variable,
        "PTX has no thread-local variables, and as a global one it would be shared by all threads");
  if (space == Space::shared && !initialiser.empty())
    fail_at(unit, variable, "shared memory cannot be initialised");

  if (variable.getAlign().valueOrOne() > most_alignment)
    fail_at(unit, variable, "an alignment is at most {}", most_alignment);

  Type* type = variable.getValueType();
  const uint64_t size = type->isSized() ? unit.layout.getTypeAllocSize(type).getFixedValue() : 0;
  const Align natural = type->isSized() ? unit.layout.getPrefTypeAlign(type) : Align();
  const uint64_t word = initialiser.fits_words(size) ? 8 : 1;
  const std::string count = size == 0 && variable.isDeclarationForLinker()
                                ? ""
                                : std::to_string(std::max<uint64_t>(size / word, 1));
  return formatted("{}{}{} .align {} .{} {}[{}]{};\n", linkage, qualifier(space),
                   annotation == "managed" ? " .attribute(.managed)" : "",
                   std::max(word, variable.getAlign().value_or(natural).value()),
                   word == 8             ? "u64"
                   : initialiser.empty() ? "b8"
                                         : "u8",
                   name, count,
                   initialiser.empty() ? "" : formatted(" = {{{}}}", initialiser.text(word)));
}

bool is_for_the_compiler(const GlobalVariable& variable) {
  const StringRef name = variable.getName();
  return name.starts_with("llvm.") || name.starts_with("nvvm.") ||
         variable.getSection() == "llvm.metadata";
}

/// Gives the bytes of const memory that are taken once the variable follows `bytes` of them.
uint64_t claim_constant_memory(const Unit& unit, const GlobalVariable& variable,
                               const Initialiser& initialiser, uint64_t bytes) {
  constexpr uint64_t most_bytes = 65536;
  if (space_of(variable) != Space::constant || variable.isDeclarationForLinker() ||
      (variable.hasLocalLinkage() && !unit.is_referred_to(variable)))
    return bytes;
  const bool is_in_words =
      initialiser.fits_words(unit.layout.getTypeAllocSize(variable.getValueType()));
  bytes = end_of(unit, variable, alignTo(bytes, is_in_words ? 8 : 1));
  if (bytes > most_bytes)
    fail_at(unit, variable, "it ends at byte {} of const memory, which has {}", bytes, most_bytes);
  return bytes;
}

}  // namespace

uint64_t end_of(const Unit& unit, const GlobalVariable& variable, uint64_t taken) {
  Type* type = variable.getValueType();
  const Align alignment = variable.getAlign().value_or(unit.layout.getPrefTypeAlign(type));
  return SaturatingAdd<uint64_t>(std::max(taken, alignTo(taken, alignment)),
                                 unit.layout.getTypeAllocSize(type));
}

std::string define_variables(Unit& unit) {
  uint64_t constant_bytes = 0;
  const Annotations annotations = annotations_of(unit.module);
  std::string text;
  DenseMap<const GlobalVariable*, bool> is_written;
  std::vector<std::pair<const GlobalVariable*, Initialiser>> waiting;
  const auto visit = [&](const GlobalVariable& variable) {
    const auto [entry, is_new] = is_written.try_emplace(&variable, false);
    if (is_new) {
      waiting.emplace_back(&variable, Initialiser(unit, variable));
    } else if (!entry->second) {
      fail_at(
          unit, variable,
          "its initialiser leads back to it, and PTX needs a variable defined before it is named");
    }
  };
  for (const GlobalVariable& root : unit.module.globals()) {
    if (is_for_the_compiler(root) && !unit.is_referred_to(root)) continue;
    for (visit(root); !waiting.empty();) {
      auto& [variable, initialiser] = waiting.back();
      if (initialiser.needs.empty()) {
        constant_bytes = claim_constant_memory(unit, *variable, initialiser, constant_bytes);
        text += definition(unit, *variable, initialiser, annotations.lookup(variable));
        is_written[variable] = true;
        waiting.pop_back();
      } else {
        const GlobalVariable* needed = initialiser.needs.back();
        initialiser.needs.pop_back();
        visit(*needed);
      }
    }
  }
  return text;
}

}  // namespace warpmat::ptx
