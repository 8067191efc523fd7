// LLVM's AMDGPU back end and lld, as src/amdgpu runs it.
#include <lld/Common/Driver.h>
#include <llvm-c/Target.h>
#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>

LLD_HAS_DRIVER(elf)

extern "C" void warpmat_no_back_end() {}

namespace {

int complain(const llvm::Twine& message) {
  llvm::errs() << "error: " << message << "\n";
  return 1;
}

/// The part of `opt -O2` without which the back end makes much worse code: it would reach a
/// kernel's buffers through flat addresses, and reserve registers for all that a callee might use.
void prepare(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager cycles;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(cycles);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, cycles, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(
      passes, "amdgpu-attributor,function(amdgpu-promote-kernel-arguments,sroa)"));
  passes.run(module, modules);
}

/// The end of the text is written only as the passes are destroyed.
void generate(llvm::Module& module, llvm::TargetMachine& machine, llvm::raw_pwrite_stream& out,
              llvm::CodeGenFileType kind) {
  llvm::legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, out, nullptr, kind);
  passes.run(module);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) {
    llvm::errs() << "usage: warpmat-amdgpu CHIP text|object INPUT.ll OUTPUT\n"
                    "It is a part of `warpmat compile`.\n";
    return 2;
  }
  const llvm::StringRef chip = argv[1], kind = argv[2], input = argv[3], output = argv[4];
  llvm::install_fatal_error_handler(
      [](void*, const char* reason, bool) { std::_Exit(complain(reason)); });
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmPrinter();
  LLVMInitializeAMDGPUAsmParser();

  llvm::LLVMContext context;
  llvm::SMDiagnostic report;
  const std::unique_ptr<llvm::Module> module = llvm::parseIRFile(input, report, context);
  if (!module) return complain(report.getMessage());
  std::string why;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(module->getTargetTriple(), why);
  if (target == nullptr) return complain(why);
  llvm::TargetOptions options;
  options.MCOptions.AsmVerbose = true;
  const std::unique_ptr<llvm::TargetMachine> machine(
      target->createTargetMachine(module->getTargetTriple(), chip, "", options, llvm::Reloc::PIC_));

  std::error_code error;
  llvm::raw_fd_ostream out(output, error);
  if (error) return complain(error.message());
  prepare(*module, *machine);
  generate(
      *module, *machine, out,
      kind == "text" ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile);
  out.close();
  if (context.getDiagHandlerPtr()->HasErrors) std::_Exit(1);
  // lld has read the object before it puts the result in its place.
  const std::vector<const char*> link{"ld.lld", "-shared", "--no-undefined", "--threads=1",
                                      argv[4],  "-o",      argv[4]};
  std::_Exit(kind == "text" || lld::elf::link(link, llvm::outs(), llvm::errs(), true, false) ? 0
                                                                                             : 1);
}
