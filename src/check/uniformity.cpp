#include "check/uniformity.h"

#include <bit>

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/KnownBits.h>

#include "target/space.h"

namespace warpmat::check {

using llvm::dyn_cast;
using llvm::Instruction;
using llvm::isa;
using llvm::Value;

namespace {

constexpr uint64_t every_bit = ~uint64_t{0};

uint64_t all_bits_of(const Value& value) {
  const auto* type = dyn_cast<llvm::IntegerType>(value.getType());
  return type != nullptr && type->getBitWidth() < 64 ? type->getBitMask() : every_bit;
}

std::optional<uint64_t> constant_in(const Value* value) {
  const auto* number = dyn_cast<llvm::ConstantInt>(value);
  return number != nullptr ? number->getValue().tryZExtValue() : std::nullopt;
}

/// The bits that a carry out of these can reach.
uint64_t and_higher(uint64_t bits) { return bits | (0 - bits); }

/// Whether a load reads the block's x extent from the arguments that AMD's runtime adds.
bool loads_block_x(const Instruction& instruction) {
  const auto* load = dyn_cast<llvm::LoadInst>(&instruction);
  if (load == nullptr) return false;
  int64_t offset = 0;
  const auto* base = dyn_cast<llvm::CallBase>(llvm::GetPointerBaseWithConstantOffset(
      load->getPointerOperand(), offset, load->getDataLayout()));
  return base != nullptr && offset == 12 &&
         base->getCalledOperand()->getName() == "llvm.amdgcn.implicitarg.ptr";
}

/// How many low bits are known to be zero. Unlike LLVM, it knows that of the block's x extent.
int zero_bits(const Value* value, const Threads& threads, int depth = 6) {
  if (const std::optional<uint64_t> number = constant_in(value)) return std::countr_zero(*number);
  const auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr || depth == 0 || !value->getType()->isIntegerTy()) return 0;
  const auto* call = dyn_cast<llvm::CallBase>(value);
  if ((call != nullptr && classify(*call).reading == Reading::block_x) ||
      loads_block_x(*instruction)) {
    return std::countr_zero<unsigned>(threads.size ? (*threads.size)[0] : threads.wave);
  }
  const auto of = [&](int operand) {
    return zero_bits(instruction->getOperand(operand), threads, depth - 1);
  };
  switch (instruction->getOpcode()) {
    case Instruction::Mul: return of(0) + of(1);
    case Instruction::Add:
    case Instruction::Sub: return std::min(of(0), of(1));
    case Instruction::ZExt:
    case Instruction::SExt:
    case Instruction::Trunc: return of(0);
    default:
      return llvm::computeKnownBits(value, instruction->getDataLayout()).countMinTrailingZeros();
  }
}

/// The bits of a thread's index along a dimension that differ within a warp.
uint64_t thread_bits(int dim, const Threads& threads) {
  const std::array size = threads.size.value_or(std::array{threads.wave, 2, 2});
  int below = 1;
  for (int lower = 0; lower < dim; ++lower) below *= size[lower];
  if (size[dim] == 1 || below % threads.wave == 0) return 0;
  const bool is_outermost = below * size[dim] == size[0] * size[1] * size[2];
  const bool stays_in_line = is_outermost || below * size[dim] % threads.wave == 0;
  return stays_in_line && threads.wave % below == 0 ? threads.wave / below - 1 : every_bit;
}

const llvm::Function* defined_callee(const llvm::CallBase& call) {
  const llvm::Function* callee = call.getCalledFunction();
  return callee != nullptr && !callee->isDeclaration() ? callee : nullptr;
}

/// For each function that a kernel calls, that kernel, since it says how large a block is. One
/// that does not declare a size goes first.
llvm::DenseMap<const llvm::Function*, const llvm::Function*> kernels_behind(
    const llvm::Module& module, const Target& target) {
  llvm::DenseMap<const llvm::Function*, const llvm::Function*> kernels;
  const auto is_called = [](const llvm::Function& one) {
    return !one.isDeclaration() && !one.use_empty();
  };
  if (llvm::none_of(module, is_called)) return kernels;
  for (const bool has_size : {false, true}) {
    for (const llvm::Function& kernel : module) {
      if (!kernel.hasKernelCallingConv() || Threads(kernel, target).size.has_value() != has_size)
        continue;
      for (std::vector work{&kernel}; !work.empty();) {
        const llvm::Function* caller = work.back();
        work.pop_back();
        for (const Instruction& instruction : llvm::instructions(caller)) {
          const auto* call = dyn_cast<llvm::CallBase>(&instruction);
          const llvm::Function* callee = call != nullptr ? defined_callee(*call) : nullptr;
          if (callee != nullptr && kernels.try_emplace(callee, &kernel).second)
            work.push_back(callee);
        }
      }
    }
  }
  return kernels;
}

/// Whether a value may be negative by the look of it. Indices and sizes are taken not to be.
bool is_difference(const Value* value, int depth = 6) {
  if (const auto* number = dyn_cast<llvm::ConstantInt>(value)) return number->isNegative();
  const auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr || depth == 0) return false;
  if (instruction->getOpcode() == Instruction::Sub) return true;
  return one_of(instruction->getOpcode(), Instruction::Add, Instruction::Mul, Instruction::Xor,
                Instruction::Or, Instruction::Shl, Instruction::SExt, Instruction::Trunc) &&
         llvm::any_of(instruction->operand_values(),
                      [&](const Value* operand) { return is_difference(operand, depth - 1); });
}

}  // namespace

Uniformity::Uniformity(const llvm::Module& module, llvm::ArrayRef<Use> uses, const Target& target) {
  for (const Use& use : uses) {
    const bool is_source = !use.rows.empty() && use.rows.front().form->is_divergence_source();
    if (is_source && !use.call->getType()->isVoidTy()) raise(use.call, {every_bit});
  }
  const auto kernels = kernels_behind(module, target);
  for (const llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    const Threads threads(*kernels.lookup_or(&function, &function), target);
    contexts_.emplace(&function, Context{Flow(function), threads});
    for (const Instruction& instruction : llvm::instructions(function)) {
      if (isa<llvm::CallBase, llvm::AllocaInst, llvm::LoadInst>(instruction) ||
          instruction.isAtomic()) {
        work_.push_back(&instruction);
      }
    }
  }
  // Whatever varies by its nature comes first, so that causes lead to it by the shortest way.
  for (size_t done = 0; done < work_.size();) visit(*work_[done++]);
  work_ = {};
}

llvm::ArrayRef<const Instruction*> Uniformity::splits_before(Block block) const {
  const auto found = splits_.find(block);
  if (found == splits_.end()) return {};
  return found->second;
}

void Uniformity::raise(const Value* value, Fact fact) {
  fact.bits &= all_bits_of(*value);
  if ((fact.bits & ~varying_bits(value)) == 0) return;
  facts_.try_emplace(value, fact).first->second.bits |= fact.bits;
  for (const llvm::User* user : value->users()) {
    if (const auto* instruction = dyn_cast<Instruction>(user)) work_.push_back(instruction);
  }
}

void Uniformity::visit(const Instruction& instruction) {
  const auto* call = dyn_cast<llvm::CallBase>(&instruction);
  const bool passes_facts_on = call != nullptr && defined_callee(*call) != nullptr;
  if (!passes_facts_on && varying_bits(&instruction) == all_bits_of(instruction)) return;
  const bool jumps = isa<llvm::CallBrInst>(instruction);  // where to, only its text knows
  if (call != nullptr && !jumps) return raise(call, of_call(*call));
  const auto* load = dyn_cast<llvm::LoadInst>(&instruction);
  // A thread's stack is its own, although the address is the same in all.
  if (isa<llvm::AllocaInst, llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction) ||
      (load != nullptr && load->getPointerAddressSpace() == static_cast<unsigned>(Space::local))) {
    return raise(&instruction, {every_bit});
  }
  const Fact fact = jumps ? Fact{every_bit} : of_operands(instruction);
  if (fact.bits == 0 || (instruction.isTerminator() && varies(&instruction))) return;
  // What is known of a function is what is known of its result.
  if (isa<llvm::ReturnInst>(instruction)) return raise(instruction.getFunction(), fact);
  raise(&instruction, {bits_of(instruction, fact.bits), fact.cause});
  if (instruction.isTerminator()) part_lanes(instruction);
}

void Uniformity::part_lanes(const Instruction& branch) {
  const llvm::Function& function = *branch.getFunction();
  const Flow::Parting parting = context(function).flow.parting(branch.getParent());
  const Fact parted{every_bit, &branch};
  for (const Block join : parting.joins) {
    for (const llvm::PHINode& phi : join->phis()) {
      if (phi.hasConstantValue() == nullptr) raise(&phi, parted);
    }
  }
  const llvm::DenseSet<Block> apart(llvm::from_range, parting.apart);
  for (const Block block : parting.apart) {
    splits_[block].push_back(&branch);
    if (isa<llvm::ReturnInst>(block->getTerminator())) raise(&function, parted);
    if (!apart.contains(branch.getParent())) continue;
    // Lanes leave a loop in different rounds, each with the values of its last.
    for (const Instruction& inside : *block) {
      for (const llvm::User* user : inside.users()) {
        const auto* after = llvm::cast<Instruction>(user);
        if (apart.contains(after->getParent()) || (varies(after) && after->isTerminator()))
          continue;
        raise(isa<llvm::ReturnInst>(after) ? llvm::cast<Value>(&function) : after, parted);
        if (after->isTerminator() && after->getNumSuccessors() > 1) part_lanes(*after);
      }
    }
  }
}

Uniformity::Fact Uniformity::of_operands(const Instruction& instruction) const {
  Fact all;
  for (const Value* operand : instruction.operand_values()) {
    if (isa<llvm::Constant>(operand)) continue;
    const uint64_t bits = varying_bits(operand);
    all.bits |= bits;
    if (bits != 0 && all.cause == nullptr) all.cause = operand;
  }
  return all;
}

Uniformity::Fact Uniformity::of_call(const llvm::CallBase& call) {
  if (const llvm::Function* callee = defined_callee(call)) {
    for (const auto [parameter, given] : llvm::zip(callee->args(), call.args())) {
      if (!isa<llvm::Constant>(given)) raise(&parameter, {varying_bits(given), given});
    }
    return facts_.lookup(callee);
  }
  if (call.getType()->isVoidTy()) return {};
  const Threads& threads = context(*call.getFunction()).threads;
  const auto [reading, operand, lane] = classify(call);
  switch (reading) {
    case Reading::thread_x:
    case Reading::thread_y:
    case Reading::thread_z: return {thread_bits(static_cast<int>(reading), threads)};
    case Reading::lane: return {static_cast<uint64_t>(threads.wave - 1)};
    case Reading::block_x:
    case Reading::agreed: return {};
    case Reading::election:
    case Reading::own: return {every_bit};
    case Reading::broadcast:
      if (lane == nullptr || !varies(lane)) return {};
      [[fallthrough]];
    case Reading::shuffle: return {varying_bits(operand), operand};
    case Reading::computed: break;
  }
  const Fact given = of_operands(call);
  return {given.bits != 0 ? every_bit : 0, given.cause};
}

/// Whether `bound` is uniform, and a multiple of more than the varying bits can count.
bool Uniformity::is_between_warps(const Value* bound, uint64_t varying,
                                  const Threads& threads) const {
  return !varies(bound) && zero_bits(bound, threads) >= static_cast<int>(std::bit_width(varying));
}

uint64_t Uniformity::bits_of(const Instruction& instruction, uint64_t in_operands) const {
  const auto is_narrow = [](const Value* value) {
    return value->getType()->isIntegerTy() && value->getType()->getIntegerBitWidth() <= 64;
  };
  if (!is_narrow(&instruction) || !llvm::all_of(instruction.operand_values(), is_narrow))
    return every_bit;
  const Threads& threads = context(*instruction.getFunction()).threads;
  const Value* first = instruction.getOperand(0);
  const Value* last = instruction.getOperand(instruction.getNumOperands() - 1);
  const uint64_t bits = in_operands,
                 sign = uint64_t{1} << (first->getType()->getIntegerBitWidth() - 1);
  const uint64_t signed_bits = (bits & sign) != 0 ? and_higher(sign) | bits : bits;
  const std::optional<uint64_t> number = constant_in(last);
  const bool is_shift = number && *number < 64;
  const auto divides_warps = [&](const Value* value) {
    return is_between_warps(value, bits, threads);
  };
  switch (instruction.getOpcode()) {
    case Instruction::PHI:
    case Instruction::Freeze:
    case Instruction::Trunc:
    case Instruction::ZExt:
    case Instruction::Xor: return bits;
    case Instruction::SExt: return signed_bits;
    case Instruction::Select: return varies(first) ? every_bit : bits;
    case Instruction::And: return bits & number.value_or(constant_in(first).value_or(every_bit));
    case Instruction::Or: return bits & ~number.value_or(0);
    case Instruction::Shl: return is_shift ? bits << *number : every_bit;
    case Instruction::LShr: return is_shift ? bits >> *number : every_bit;
    case Instruction::AShr:
      return is_shift ? static_cast<int64_t>(signed_bits) >> *number : every_bit;
    case Instruction::Add:
      return divides_warps(first) || divides_warps(last) ? bits : and_higher(bits);
    case Instruction::Sub:
      return divides_warps(last) || constant_in(first) == all_bits_of(*first) ? bits
                                                                              : and_higher(bits);
    case Instruction::Mul:
      return std::has_single_bit(number.value_or(0)) ? bits * *number : and_higher(bits);
    case Instruction::UDiv: return divides_warps(last) ? 0 : every_bit;
    case Instruction::URem: return divides_warps(last) ? bits : every_bit;
    // These round towards zero, so below it their steps lie within warps.
    case Instruction::SDiv: return divides_warps(last) && !is_difference(first) ? 0 : every_bit;
    case Instruction::SRem: return divides_warps(last) && !is_difference(first) ? bits : every_bit;
    case Instruction::ICmp: break;
    default: return every_bit;
  }
  const auto& comparison = llvm::cast<llvm::ICmpInst>(instruction);
  if (comparison.isEquality()) return every_bit;
  // x < bound and x >= bound cut just below the bound, and the others just above it.
  const bool cuts_below = llvm::ICmpInst::isLT(comparison.getPredicate()) ||
                          llvm::ICmpInst::isGE(comparison.getPredicate());
  const bool is_uniform =
      cuts_below
          ? divides_warps(last)
          : divides_warps(first) ||
                (number && std::countr_one(*number) >= static_cast<int>(std::bit_width(bits)));
  return is_uniform ? 0 : every_bit;
}

}  // namespace warpmat::check
