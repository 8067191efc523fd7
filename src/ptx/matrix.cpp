// The matrix intrinsics. All that is known of them comes from their rows in the catalogue.
#include "ptx/instructions.h"
#include "support/llvm_ir.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;
using catalog::Form;
using catalog::IntrinsicUse;
using catalog::OperandKind;

const IntrinsicUse& choose_row(Translator& t, const CallBase& call,
                               std::span<const IntrinsicUse> rows) {
  const IntrinsicUse* chosen = nullptr;
  for (const IntrinsicUse& row : rows) {
    if (!row.is_picked_by(constants_of(call))) continue;
    chosen = &row;
    if (row.form->runs_on(t.unit.target)) break;
  }
  if (chosen == nullptr) {
    t.fail("no instruction has these constants; `warpmat show {}` lists those that do",
           rows[0].intrinsic->name);
  }
  const Form& form = *chosen->form;
  t.require(form.name, *form.availability);
  // The catalogue spells wmma as PTX has since 6.3.
  if (form.family == "wmma") t.require(form.name, since(Chip::sm_70, ptx_isa(6, 3)));
  return *chosen;
}

class MatrixCall {
 public:
  MatrixCall(Translator& translator, const CallBase& call, const IntrinsicUse& row)
      : t_(translator),
        call_(call),
        form_(*row.form),
        intrinsic_(*row.intrinsic),
        bound_(form_.operands.size()) {}

  Parts translate() {
    IntrinsicUse{&form_, &intrinsic_}.for_arguments(
        [&](const catalog::Argument& argument, unsigned position) {
          if (argument.operand >= 0) bind(form_.operands[argument.operand], position);
        });
    const Parts result = t_.fresh_words(call_.getType());
    if (!result.empty()) {
      Operands& registers = bound(*form_.result());
      for (size_t i = 0; i < registers.size(); ++i) t_.code.copy(result[i], registers[i]);
      registers.assign(result.begin(), result.end());
    }
    t_.unit.asked.add(call_, form_.name);
    t_.unit.asked.registers.raise({catalog::fewest_registers(form_), &call_});
    t_.code.as_one_instruction([&] { print(); });
    return t_.from_words(call_.getType(), result);
  }

 private:
  Operands& bound(const catalog::Operand& operand) {
    return bound_[&operand - form_.operands.data()];
  }

  void bind(const catalog::Operand& operand, unsigned position) {
    if (operand.availability != nullptr) {
      t_.require(formatted("the operand {} of {}", operand.name, form_.name),
                 *operand.availability);
    }
    const Value* first = call_.getArgOperand(position);
    if (one_of(operand.kind, OperandKind::address, OperandKind::tensor_address)) {
      bound(operand).push_back(bind_address(operand, first));
    } else if (operand.kind == OperandKind::fragment || operand.in_braces) {
      for (int i = 0; i < operand.ir_values; ++i) {
        for (const Operand& word : t_.words(call_.getArgOperand(position + i)))
          bound(operand).push_back(t_.code.in_register(word));
      }
    } else {
      bound(operand).push_back(bind_value(operand, t_.scalar(first)));
    }
  }

  Operand bind_address(const catalog::Operand& operand, const Value* pointer) {
    if (operand.kind == OperandKind::tensor_address) return t_.code.in_register(t_.scalar(pointer));
    const Address at = address(t_, pointer);
    if (at.space != Space::generic && !is_contained(form_.memory.spaces, at.space)) {
      const bool is_inferred = pointer->getType()->getPointerAddressSpace() == 0;
      t_.fail(
          "{} reaches {} memory, and this pointer is in {} memory{}", form_.name,
          fmt::join(form_.memory.spaces, " and "), at.space,
          is_inferred && at.space == Space::global ? ", as those that a kernel is given are" : "");
    }
    space_ = at.space;
    return at.base;
  }

  Operand bind_value(const catalog::Operand& operand, Operand value) {
    if (operand.kind == OperandKind::immediate && !value.is_constant()) {
      t_.fail("the operand {} of {} must be a constant", operand.name, form_.name);
    }
    if (!value.is_constant()) return t_.code.in_register(value);
    if (value.bits == 1) value.value &= 1;
    if (!operand.legal.empty() && !is_contained(operand.legal, value.value)) {
      t_.fail("the operand {} of {} is one of {}, not {}", operand.name, form_.name,
              fmt::join(operand.legal, ", "), value.value);
    }
    return operand.kind == OperandKind::immediate || value.bits == 32 || value.bits == 16
               ? value
               : t_.code.in_register(value);
  }

  void print() {
    // The syntax is printed with a mark for each operand, which the code then writes itself.
    const std::string text = form_.print_operands(
        form_.syntaxes[intrinsic_.syntax], [&](const catalog::Operand& operand) {
          return std::string{'%', static_cast<char>(&operand - form_.operands.data())};
        });
    Code& code = t_.code;
    code << Opcode{form_.spelling(space_)};
    std::string_view rest = text;
    for (size_t mark = 0; (mark = rest.find('%')) != std::string_view::npos;
         rest.remove_prefix(mark + 2)) {
      const catalog::Operand& operand = form_.operands[rest[mark + 1]];
      const Operands& registers = bound(operand);
      code << rest.substr(0, mark) << List{registers, operand.in_braces};
      if (operand.kind == OperandKind::address && registers[0].value != 0)
        code << "+" << registers[0].value;
    }
    code << rest << ";\n";
  }

  Translator& t_;
  const CallBase& call_;
  const Form& form_;
  const catalog::Intrinsic& intrinsic_;
  SmallVector<Operands, 6> bound_;  ///< for each operand of the form
  Space space_ = Space::generic;
};

}  // namespace

Parts matrix_intrinsic(Translator& t, const CallBase& call, std::span<const IntrinsicUse> rows) {
  return MatrixCall(t, call, choose_row(t, call, rows)).translate();
}

}  // namespace warpmat::ptx
