#include "ptx/demands.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstrTypes.h>

#include "ptx/globals.h"
#include "ptx/signature.h"
#include "target/launch.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

template <class... Args>
[[noreturn]] void fail_for(const Instruction& at, fmt::format_string<Args...> format,
                           Args&&... arguments) {
  fail_at(*at.getFunction(), &at, {.message = formatted(format, std::forward<Args>(arguments)...)});
}

void check_shared_memory(const Unit& unit, const Function& kernel,
                         const SetVector<const GlobalValue*>& reached) {
  const Chip chip = unit.target.chip;
  const uint64_t most = info(chip).features == Features::specific ? most_shared_bytes(chip)
                                                                  : most_static_shared_bytes;
  SmallVector<const GlobalVariable*> variables;
  for (const GlobalValue* global : reached) {
    if (isa<GlobalVariable>(global) && !global->isDeclarationForLinker())
      variables.push_back(cast<GlobalVariable>(global));
  }
  sort(variables,
       [&](auto* one, auto* other) { return unit.places.lookup(one) < unit.places.lookup(other); });
  uint64_t bytes = 0;
  for (const GlobalVariable* variable : variables) bytes = end_of(unit, *variable, bytes);
  if (bytes <= most) return;
  fail_at(kernel, nullptr,
          {.message = formatted("the kernel's variables take {} bytes of shared memory, and {} has "
                                "{} for them; dynamic shared memory, which is an external "
                                "variable, can have {}",
                                bytes, chip, most, most_shared_bytes(chip))});
}

}  // namespace

void Demands::add(const Instruction& at, StringRef ptx) {
  if (ptx.starts_with("tcgen05.")) {
    if (ptx.contains("cta_group::")) by_group[ptx.contains("cta_group::2") ? 1 : 0].raise({1, &at});
  } else if (ptx.starts_with("setmaxnreg.")) {
    const auto count = cast<ConstantInt>(cast<CallBase>(at).getArgOperand(0))->getZExtValue();
    (ptx.contains(".dec") ? lowered_to : raised_to).raise({static_cast<int>(count), &at});
  }
}

void check_demands(const Unit& unit, const Function& kernel) {
  Demands all;
  SetVector<const GlobalValue*> reached;
  reached.insert(&kernel);
  for (size_t i = 0; i < reached.size(); ++i) {
    const auto found = unit.demands.find(reached[i]);
    if (found == unit.demands.end()) continue;
    const Demands& own = found->second;
    reached.insert_range(own.named);
    all.registers.raise(own.registers);
    all.lowered_to.raise(own.lowered_to);
    all.raised_to.raise(own.raised_to);
    for (const int group : {0, 1}) all.by_group[group].raise(own.by_group[group]);
  }
  check_shared_memory(unit, kernel, reached);

  const std::string name = kernel.getName().str();
  if (all.by_group[0].count > 0 && all.by_group[1].count > 0) {
    fail_for(
        *all.by_group[1].at,
        "this is for .cta_group::2, and the kernel '{}' also has tcgen05 for .cta_group::1; all "
        "must agree",
        name);
  }
  const std::optional<int> most = most_registers(unit, kernel);
  if (!most) return;
  if (all.registers.count > *most) {
    fail_for(*all.registers.at,
             "this needs {} registers, and the attributes of the kernel '{}' leave a thread {}",
             all.registers.count, name, *most);
  }
  if (all.lowered_to.count > std::max(*most, all.raised_to.count)) {
    fail_for(*all.lowered_to.at, "this lowers the registers to {}, and the kernel '{}' has only {}",
             all.lowered_to.count, name, std::max(*most, all.raised_to.count));
  }
}

}  // namespace warpmat::ptx
