// Builds a kernel with LLVM, and prints the PTX that warpmat makes of it.
#include <iostream>

#include <llvm/IR/IRBuilder.h>

#include "warpmat/compile.h"
#include "warpmat/llvm.h"

int main() {
  llvm::LLVMContext context;
  llvm::Module module("answer", context);
  llvm::IRBuilder<> builder(context);
  auto* type = llvm::FunctionType::get(builder.getVoidTy(), builder.getPtrTy(1), false);
  auto* kernel = llvm::Function::Create(type, llvm::Function::ExternalLinkage, "answer", module);
  kernel->setCallingConv(llvm::CallingConv::PTX_Kernel);
  builder.SetInsertPoint(llvm::BasicBlock::Create(context, "", kernel));
  builder.CreateStore(builder.getInt32(42), kernel->getArg(0));
  builder.CreateRetVoid();

  auto compiled = warpmat::compile(warpmat::source_of(module), {.target = "sm_90"});
  if (!compiled) {
    std::cerr << compiled.error().text();
    return 1;
  }
  std::cout << compiled->code;
}
