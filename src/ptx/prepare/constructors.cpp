// Constructors and destructors, as the offloading runtimes expect them. The host finds the objects
// by name, sorts them into an array between two markers, and launches the kernel that calls them.
#include <llvm/IR/Module.h>
#include <llvm/Support/xxhash.h>

#include "ptx/prepare/expand.h"
#include "support/text.h"
#include "target/space.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

GlobalVariable* add_pointer(Module& module, const std::string& name, Constant* value, Space space,
                            GlobalValue::LinkageTypes linkage) {
  return new GlobalVariable(module, value->getType(), space == Space::constant, linkage, value,
                            name, nullptr, GlobalValue::NotThreadLocal,
                            static_cast<unsigned>(space));
}

void add_kernel(Module& module, std::string_view stage) {
  Builder b(module.getContext());
  FunctionType* routine = FunctionType::get(b.getVoidTy(), false);
  Function* kernel = Function::Create(routine, GlobalValue::WeakODRLinkage,
                                      formatted("nvptx$device${}", stage), module);
  kernel->setCallingConv(CallingConv::PTX_Kernel);
  kernel->addFnAttr("nvvm.maxntid", "1");
  b.SetInsertPoint(BasicBlock::Create(module.getContext(), "", kernel));
  b.SetInsertPoint(b.CreateRetVoid());

  const auto marker = [&](std::string_view which) {
    const std::string name = formatted("__{}_array_{}", stage, which);
    GlobalVariable* variable = module.getNamedGlobal(name);
    if (variable == nullptr)
      variable = add_pointer(module, name, ConstantPointerNull::get(b.getPtrTy()), Space::global,
                             GlobalValue::WeakAnyLinkage);
    return b.CreateLoad(b.getInt64Ty(), variable);
  };
  Value* start = marker("start");
  Value* end = marker("end");
  for_offsets(b, start, end, 8, [&](Value* place) {
    if (stage == "fini")
      place = b.CreateSub(b.CreateAdd(start, end), b.CreateAdd(place, b.getInt64(8)));
    b.CreateCall(routine, b.CreateLoad(b.getPtrTy(), b.CreateIntToPtr(place, b.getPtrTy())));
  });
}

}  // namespace

void expand_constructors(Module& module) {
  for (const auto& [list_name, stage] :
       {std::pair{"llvm.global_ctors", "init"}, {"llvm.global_dtors", "fini"}}) {
    const GlobalVariable* list = module.getNamedGlobal(list_name);
    const auto* entries = list != nullptr && list->hasInitializer()
                              ? dyn_cast<ConstantArray>(list->getInitializer())
                              : nullptr;
    if (entries == nullptr) continue;
    for (const Value* entry : entries->operands()) {
      const auto* priority = dyn_cast<ConstantInt>(cast<Constant>(entry)->getAggregateElement(0U));
      Constant* routine = cast<Constant>(entry)->getAggregateElement(1);
      std::string name = formatted("__{}_array_object_{}_{:x}_{}", stage, routine->getName().str(),
                                   xxh3_64bits(module.getSourceFileName()),
                                   priority != nullptr ? priority->getZExtValue() : 0);
      std::ranges::replace(name, '.', '_');
      add_pointer(module, name, routine, Space::constant, GlobalValue::ExternalLinkage);
    }
    add_kernel(module, stage);
  }
}

}  // namespace warpmat::ptx
