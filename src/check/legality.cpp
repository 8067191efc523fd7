#include "check/legality.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>

#include "catalog/nvvm/nvvm.h"
#include "check/assembly.h"
#include "check/report.h"
#include "support/llvm_ir.h"
#include "support/text.h"

namespace warpmat::check {
namespace {

using catalog::Form;
using catalog::OperandKind;
using llvm::dyn_cast;
using Fault = std::optional<std::string>;

/// Whether the call has the constants by which an intrinsic stands for this row.
bool picks(const Use& use, const catalog::IntrinsicUse& row) {
  return row.intrinsic == nullptr || row.is_picked_by(constants_of(*use.call));
}

/// AMD's intrinsics are overloaded, and each chip and wave size has one choice of types.
Fault type_fault(const Use& use, const catalog::IntrinsicUse& row, const Target& target) {
  if (row.intrinsic == nullptr || row.form->vendor() != Vendor::amd) return std::nullopt;
  const auto fits = [](const catalog::Operand& operand, const llvm::Type& given) {
    const auto* vector = dyn_cast<llvm::FixedVectorType>(&given);
    // The narrower floats may come in the registers of the widest.
    const bool is_roomy = vector != nullptr && is_float(operand.type) && bits(operand.type) < 8 &&
                          vector->getElementType()->isIntegerTy(32) &&
                          std::cmp_greater(vector->getNumElements(), operand.registers);
    return operand.kind != OperandKind::fragment || is_roomy ||
           shortened(given) == name_of(operand.ir_type);
  };
  if (fits(*row.form->result(), *use.call->getType()) &&
      llvm::all_of(use.arguments(row), [&](const Argument& one) {
        return fits(*one.operand, *one.value->getType());
      })) {
    return std::nullopt;
  }
  return formatted("on {} in waves of {}, {} takes {}, not {}", target.chip, target.wave,
                   row.form->name, row.form->signature(*row.intrinsic),
                   shortened(*use.call->getFunctionType()));
}

/// Assembly lists a fragment's registers in braces.
Fault count_fault(const Form& form, const Written& given) {
  const catalog::Operand& operand = *given.operand;
  const auto count = std::ssize(operands_in(given.text.substr(!given.text.empty())));
  if (operand.kind != OperandKind::fragment || !given.text.starts_with('{') ||
      count == operand.ptx_registers()) {
    return std::nullopt;
  }
  return formatted("the operand {} of {} has {} registers, not {}", operand.name, form.name,
                   operand.ptx_registers(), count);
}

std::string in_words(std::span<const int> values) {
  if (values.size() > 2 && values.back() - values.front() + 1 == std::ssize(values)) {
    return formatted("{} to {}", values.front(), values.back());
  }
  std::vector<std::string> texts;
  for (const int value : values) texts.push_back(std::to_string(value));
  return listed(texts, "or");
}

Fault value_fault(const Form& form, const Argument& argument) {
  const catalog::Operand& operand = *argument.operand;
  const auto* given = dyn_cast<llvm::ConstantInt>(argument.value);
  if (given == nullptr) {
    if (operand.kind != OperandKind::immediate) return std::nullopt;
    return formatted("the operand {} of {} must be a constant", operand.name, form.name);
  }
  const int64_t value =
      given->getBitWidth() == 1 ? given->isOne() : given->getValue().trySExtValue().value_or(-1);
  if (operand.legal.empty() || llvm::is_contained(operand.legal, value)) return std::nullopt;
  return formatted("the operand {} of {} is {}, not {}", operand.name, form.name,
                   in_words(operand.legal), value);
}

Fault space_fault(const Form& form, const llvm::Value& pointer) {
  const llvm::Value& object = *llvm::getUnderlyingObject(&pointer);
  const auto* parameter = dyn_cast<llvm::Argument>(&object);
  Space space = space_numbered(pointer.getType()->getPointerAddressSpace());
  if (space == Space::generic) space = space_numbered(object.getType()->getPointerAddressSpace());
  if (space == Space::generic && llvm::isa<llvm::AllocaInst>(object)) space = Space::local;
  const bool is_passed = space == Space::generic && parameter != nullptr &&
                         parameter->getParent()->hasKernelCallingConv();
  if (is_passed) space = parameter->hasByValAttr() ? Space::param : Space::global;
  if (space == Space::generic || llvm::is_contained(form.memory.spaces, space)) return std::nullopt;
  return formatted("{} reaches {} memory, but this pointer is in {} memory{}", form.name,
                   fmt::join(form.memory.spaces, " and "), space,
                   is_passed ? ", as a kernel's arguments are" : "");
}

/// Alignment and bounds, where the address is a constant distance into a known object.
Fault reach_fault(const Use& use, const Form& form, const llvm::Value& pointer,
                  const llvm::Value* stride) {
  const llvm::DataLayout& layout = use.call->getDataLayout();
  const catalog::Operand* matrix = form.find("r");
  if (matrix == nullptr) return std::nullopt;
  const int64_t alignment = form.memory.alignment, element = bits(matrix->type);
  // What one address reaches: a row of a matrix that lanes point into, or the whole.
  int64_t reach = alignment;
  if (one_of(form.meaning, catalog::Meaning::load_tile, catalog::Meaning::store_tile)) {
    const bool by_rows = form.memory.major == catalog::Major::row;
    const int64_t lines = by_rows ? matrix->rows : matrix->cols,
                  length = by_rows ? matrix->cols : matrix->rows;
    const auto* given = llvm::dyn_cast_or_null<llvm::ConstantInt>(stride);
    const int64_t step = given != nullptr ? given->getZExtValue() : stride != nullptr ? 0 : length;
    if (given != nullptr && step * element % (8 * alignment) != 0) {
      return formatted("the stride of {} must be a multiple of {} elements, not {}", form.name,
                       8 * alignment / element, step);
    }
    reach = ((lines - 1) * step + length) * element / 8;
  }

  llvm::APInt distance(layout.getIndexTypeSizeInBits(pointer.getType()), 0);
  const llvm::Value* base =
      pointer.stripAndAccumulateConstantOffsets(layout, distance, /*AllowNonInbounds=*/true);
  const int64_t offset = distance.getSExtValue();
  if (std::cmp_greater_equal(base->getPointerAlignment(layout).value(), alignment) &&
      offset % alignment != 0) {
    return formatted("the address of {} must be a multiple of {} bytes, but is {} past one",
                     form.name, alignment, (offset % alignment + alignment) % alignment);
  }
  const auto* variable = dyn_cast<llvm::GlobalVariable>(base);
  if (variable == nullptr || variable->isDeclaration()) return std::nullopt;
  const int64_t size = layout.getTypeAllocSize(variable->getValueType());
  if (size == 0 || (offset >= 0 && offset <= size - reach)) return std::nullopt;
  return formatted("{} is out of bounds: it reaches {} bytes from byte {} of '{}', which has {}",
                   form.name, reach, offset, variable->getName().str(), size);
}

std::vector<std::string> faults_of(const Use& use, const catalog::IntrinsicUse& row,
                                   const Target& target) {
  const Form& form = *row.form;
  std::vector<std::string> faults;
  const auto add = [&](Fault fault) {
    if (fault) faults.push_back(std::move(*fault));
  };
  const bool names_space = row.intrinsic == nullptr && form.space_at != 0;
  const Space named = names_space ? catalog::space_named_in(use.name) : Space::generic;
  if (named != Space::generic && !llvm::is_contained(form.memory.spaces, named)) {
    add(formatted("{} reaches {} memory, not {}", form.name, fmt::join(form.memory.spaces, " and "),
                  named));
  }
  add(type_fault(use, row, target));
  for (const Written& given : use.texts(form)) add(count_fault(form, given));
  const std::vector<Argument> arguments = use.arguments(row);
  const auto stride =
      llvm::find_if(arguments, [](const Argument& one) { return one.operand->name == "stride"; });
  for (const Argument& argument : arguments) {
    add(value_fault(form, argument));
    if (argument.operand->kind != OperandKind::address || !argument.value->getType()->isPointerTy())
      continue;
    add(space_fault(form, *argument.value));
    add(reach_fault(use, form, *argument.value,
                    stride != arguments.end() ? stride->value : nullptr));
  }
  return faults;
}

/// The fences, waits and allocations that go with a family have no rows, but need its chips.
Fault companion_fault(llvm::StringRef name, const Target& target) {
  name.consume_front("llvm.nvvm.");
  if (!is_companion(name)) return std::nullopt;
  for (const Availability* needed : catalog::nvvm::needs_of(name)) {
    if (Fault why = why_unavailable(name, *needed, target)) return why;
  }
  return std::nullopt;
}

}  // namespace

Target target_for(const llvm::Function& function, Target target) {
  if (vendor_of(target.chip) != Vendor::amd) return target;
  const llvm::StringRef features = function.getFnAttribute("target-features").getValueAsString();
  for (const int wave : {32, 64}) {
    if (features.contains(formatted("+wavefrontsize{}", wave)) && has_wave(target.chip, wave))
      target.wave = wave;
  }
  return target;
}

std::optional<Diagnostic> why_illegal(const Use& use, const Target& target) {
  if (use.is_misspelt) {
    const Diagnostic why = catalog::explain_unknown(use.name);
    Diagnostic found = finding_at(*use.call, why.message);
    llvm::append_range(found.notes, why.notes);
    return found;
  }
  std::vector<const Form*> picked;
  std::optional<std::vector<std::string>> fewest;
  for (const catalog::IntrinsicUse& row : use.rows) {
    if (!picks(use, row)) continue;
    picked.push_back(row.form);
    if (!row.form->runs_on(target)) continue;
    std::vector<std::string> faults = faults_of(use, row, target);
    if (faults.empty()) return std::nullopt;
    if (!fewest || faults.size() < fewest->size()) fewest = std::move(faults);
  }
  if (fewest) {
    Diagnostic found = finding_at(*use.call, fewest->front());
    for (const std::string& fault : llvm::drop_begin(*fewest))
      found.notes.push_back({found.where, fault});
    return found;
  }
  if (picked.empty() && !use.rows.empty()) {
    return finding_at(
        *use.call,
        formatted("no instruction has these constants; `warpmat show {}` lists those that do",
                  use.rows.front().intrinsic->name));
  }
  // A module that asks which chip it is on has code for others, which the back end drops.
  const llvm::Module& module = *use.call->getModule();
  if (llvm::any_of(reflect_functions,
                   [&](const char* name) { return module.getFunction(name) != nullptr; }))
    return std::nullopt;
  const Fault lack = picked.empty() ? companion_fault(use.name, target)
                                    : catalog::why_none_runs(picked.front()->name, picked, target);
  return lack ? std::optional(finding_at(*use.call, *lack)) : std::nullopt;
}

}  // namespace warpmat::check
