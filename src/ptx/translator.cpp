#include "ptx/translator.h"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/Support/SaveAndRestore.h>

#include "ptx/instructions.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

void append_number(Operands& parts, const APInt& number) {
  for (unsigned first = 0; first < number.getBitWidth(); first += 64) {
    const unsigned bits = std::min(64U, number.getBitWidth() - first);
    parts.push_back(constant(bits, number.extractBitsAsZExtValue(bits, first)));
  }
}

}  // namespace

void Translator::start(const Function& next) {
  function = &next;
  current = nullptr;
  line_ = nullptr;
  const DISubprogram* source = next.getSubprogram();
  has_lines_ = source != nullptr && source->getUnit() != nullptr &&
               source->getUnit()->getEmissionKind() != DICompileUnit::NoDebug;
  flushes_f32 = next.getDenormalMode(APFloat::IEEEsingle()).Output == DenormalMode::PreserveSign;
  size_t instructions = 0;
  for (const BasicBlock& one : next) instructions += one.size();
  code.clear(instructions);
  values_.clear();
  values_.reserve(instructions + next.arg_size());
  constants_.clear();
  sums.clear();
  short_addresses.clear();
  arena_.Reset();
  local_variables_.clear();
  local_count_ = 0;
}

void Translator::finish(std::string& out) {
  current = nullptr;
  if (code.exposes_parameter()) {
    require("the address of a kernel parameter", since(Chip::sm_70, ptx_isa(7, 7)));
  }
  out += "{\n";
  out += local_variables_;
  code.finish(out);
  out += "}\n";
}

void Translator::mark_line(const Instruction& instruction) {
  current = &instruction;
  if (!has_lines_) return;
  const DILocation* line = instruction.getDebugLoc().get();
  if (line == nullptr || line == line_ || line->getFile() == nullptr) return;
  line_ = line;
  code << "\t.loc " << unit.file_number(*line->getFile()) << " " << line->getLine() << " "
       << line->getColumn() << "\n";
}

void Translator::translate(const Instruction& instruction) {
  mark_line(instruction);
  const Parts result = evaluate(cast<Operator>(instruction));
  if (!instruction.use_empty()) define(instruction, result);
}

Parts Translator::evaluate(const Operator& operation) {
  Translator& t = *this;
  switch (operation.getOpcode()) {
    case Instruction::Add:
    case Instruction::Sub:
    case Instruction::Mul:
    case Instruction::UDiv:
    case Instruction::SDiv:
    case Instruction::URem:
    case Instruction::SRem:
    case Instruction::Shl:
    case Instruction::LShr:
    case Instruction::AShr:
    case Instruction::And:
    case Instruction::Or:
    case Instruction::Xor: return integer_arithmetic(t, operation);
    case Instruction::FNeg:
    case Instruction::FAdd:
    case Instruction::FSub:
    case Instruction::FMul:
    case Instruction::FDiv:
    case Instruction::FRem: return float_arithmetic(t, operation);
    case Instruction::Trunc:
    case Instruction::ZExt:
    case Instruction::SExt:
    case Instruction::PtrToInt:
    case Instruction::PtrToAddr:
    case Instruction::IntToPtr: return integer_cast(t, operation);
    case Instruction::FPTrunc:
    case Instruction::FPExt:
    case Instruction::FPToUI:
    case Instruction::FPToSI:
    case Instruction::UIToFP:
    case Instruction::SIToFP: return float_cast(t, operation);
    case Instruction::BitCast: return bit_cast(t, operation);
    case Instruction::AddrSpaceCast: return space_cast(t, operation);
    case Instruction::GetElementPtr: return element_pointer(t, cast<GEPOperator>(operation));
    case Instruction::ICmp: return integer_comparison(t, cast<ICmpInst>(operation));
    case Instruction::FCmp: return float_comparison(t, cast<FCmpInst>(operation));
    case Instruction::Select: return select(t, cast<SelectInst>(operation));
    case Instruction::Freeze: return freeze(t, *operation.getOperand(0));
    case Instruction::ExtractValue: return extract_value(t, cast<ExtractValueInst>(operation));
    case Instruction::InsertValue: return insert_value(t, cast<InsertValueInst>(operation));
    case Instruction::ExtractElement: return extract_element(t, operation);
    case Instruction::InsertElement: return insert_element(t, operation);
    case Instruction::ShuffleVector: return shuffle(t, operation);
    case Instruction::Alloca: return stack_allocation(t, cast<AllocaInst>(operation));
    case Instruction::Load: return load(t, cast<LoadInst>(operation));
    case Instruction::Store: store(t, cast<StoreInst>(operation)); return {};
    case Instruction::Fence: fence(t, cast<FenceInst>(operation)); return {};
    case Instruction::AtomicRMW: return atomic_update(t, cast<AtomicRMWInst>(operation));
    case Instruction::AtomicCmpXchg: return compare_and_swap(t, cast<AtomicCmpXchgInst>(operation));
    case Instruction::Invoke:
    case Instruction::Call: {
      const auto& call = cast<CallBase>(operation);
      if (call.isInlineAsm()) return inline_assembly(t, call);
      const Function* callee = call.getCalledFunction();
      return callee != nullptr && callee->isIntrinsic() ? call_intrinsic(t, call)
                                                        : call_function(t, call);
    }
    default: fail("PTX has nothing for '{}'", Instruction::getOpcodeName(operation.getOpcode()));
  }
}

Parts Translator::constant_parts(const Constant& value) {
  Type* type = value.getType();
  if (const auto* number = dyn_cast<ConstantInt>(&value);
      number != nullptr && type->isIntegerTy() && number->getBitWidth() <= 64) {
    return keep(constant(number->getBitWidth(), number->getZExtValue()));
  }
  if (const auto known = constants_.find(&value); known != constants_.end()) return known->second;
  const SaveAndRestore nested(constant_depth_, constant_depth_ + 1);
  if (constant_depth_ > most_depth) fail("a constant is nested at most {} deep", most_depth);
  const Parts result = build(value);
  if (none_of(result, [](Operand part) { return part.is_register(); })) constants_[&value] = result;
  return result;
}

Parts Translator::build(const Constant& value) {
  if (isa<ConstantExpr>(value)) return evaluate(cast<Operator>(value));
  if (const auto* alias = dyn_cast<GlobalAlias>(&value)) return parts(alias->getAliasee());
  if (const auto* global = dyn_cast<GlobalValue>(&value)) return keep(address_of(*global));

  Type* type = value.getType();
  const Fields fields = shape(type).parts;
  Operands result;
  if (isa<UndefValue>(value) || value.isNullValue()) {
    for (const Field field : fields) {
      result.push_back(isa<UndefValue>(value) ? undefined(field.bits) : constant(field.bits, 0));
    }
  } else if (type->isVectorTy() || type->isAggregateType()) {
    for (unsigned i = 0; result.size() < fields.size(); ++i) {
      append_range(result, parts(value.getAggregateElement(i)));
    }
  } else if (const auto* integer = dyn_cast<ConstantInt>(&value)) {
    append_number(result, integer->getValue());
  } else if (const auto* real = dyn_cast<ConstantFP>(&value)) {
    append_number(result, real->getValue().bitcastToAPInt());
  } else {
    fail("PTX has nothing for the constant {}", name_of(value));
  }
  return keep(result);
}

Operand Translator::address_of(const GlobalValue& global) {
  const auto* variable = dyn_cast<GlobalVariable>(&global);
  if (variable == nullptr) return code.symbol(unit.refer_to(global), 64);
  const Space space = ptx::space_of(*variable);
  Operand result = code.symbol(unit.refer_to(global), pointer_bits(space));
  if (variable->getAddressSpace() == 0) result.space = space;
  result.read_only = variable->isConstant();
  return result;
}

std::span<Operand> Translator::keep(Parts temporary) {
  const std::span<Operand> kept = allocate(temporary.size());
  std::ranges::copy(temporary, kept.begin());
  return kept;
}

const Shape& Translator::shape(Type* type) {
  const Shape* found = unit.shapes.find(type);
  if (found == nullptr) fail("{}", why_not_held(*type));
  return *found;
}

Parts Translator::regrouped(Parts from, Fields fields, Fields wanted) {
  const std::span<Operand> result = allocate(wanted.size());
  regroup(code, from, fields, result, wanted);
  return result;
}

Parts Translator::from_register(Operand whole, const Shape& wanted) {
  if (whole.bits <= 64)
    return regrouped({&whole, 1}, std::array{Field{0, whole.bits}}, wanted.parts);
  const std::array halves{code.fresh(64), code.fresh(64)};
  code << Opcode{"mov.b128"} << List{halves, true} << ", " << whole << ";\n";
  return regrouped(halves, std::array<Field, 2>{{{0, 64}, {64, 64}}}, wanted.parts);
}

Parts Translator::words(const Value* value) {
  const Shape& cuts = shape(value->getType());
  return cuts.is_packed() ? regrouped(parts(value), cuts.parts, cuts.words) : parts(value);
}

Parts Translator::from_words(Type* type, Parts its_words) {
  const Shape& cuts = shape(type);
  return cuts.is_packed() ? regrouped(its_words, cuts.words, cuts.parts) : its_words;
}

Parts Translator::fresh_words(Type* type) {
  const Fields fields = shape(type).words;
  return each(fields.size(), [&](size_t i) { return code.fresh(fields[i].bits); });
}

Space Translator::space_of(const Type* pointer) {
  const Space space = space_numbered(pointer->getPointerAddressSpace());
  if (space == Space::cluster) require("cluster memory", since(Chip::sm_90));
  return space;
}

Operand Translator::local_variable(uint64_t bytes, Align alignment) {
  if (bytes >> 31 != 0) fail("a local variable has less than 2 GiB");
  const std::string name = unit.inner_name(formatted("__local{}", local_count_++));
  local_variables_ += formatted("\t.local .align {} .b8 {}[{}];\n", alignment.value(), name,
                                std::max<uint64_t>(bytes, 1));
  Operand pointer = symbol(name, pointer_bits(Space::local));
  pointer.space = Space::local;
  return pointer;
}

void Translator::require(std::string_view what, const Availability& feature) {
  if (const auto why = unit.need(what, feature)) fail("{}", *why);
}

}  // namespace warpmat::ptx
