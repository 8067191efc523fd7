// mlir-opt with the tile dialect, and warpmat's stages as passes.
#include <mlir/IR/BuiltinOps.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>
#include <mlir/Transforms/Passes.h>

#include "support/error.h"
#include "tile/convert/stages.h"

namespace warpmat::tile {
namespace {

struct Stage {
  llvm::StringRef argument, description;
  void (*run)(mlir::Operation* module, const Options& options);
  bool needs_chip = false;
};

void convert_tiles(mlir::Operation* module, const Options& options) {
  expand_narrow_floats(module);
  place_buffers(module);
  lower_tiles(module, options);
  leave_tile_dialect(module, options.target);
}

void convert_everything(mlir::Operation* module, const Options& options) {
  lower_device_code(module, options);
  leave_tile_dialect(module, options.target);
}

constexpr std::array stages{
    Stage{"convert-gpu-to-tile", "Convert gpu.subgroup_mma_* to the tile dialect",
          [](mlir::Operation* module, const Options&) { convert_gpu_mma(module); }},
    Stage{"convert-vector-to-tile", "Convert vector.contract and its transfers to the tile dialect",
          [](mlir::Operation* module, const Options&) { convert_contractions(module); }},
    Stage{"convert-tile-to-llvm", "Lower the tile dialect to a chip's matrix instructions",
          convert_tiles, true},
    Stage{"lower-device-code", "Lower all that `warpmat compile` does to the llvm dialect",
          convert_everything, true},
};

/// Runs a stage on each gpu.module or, if there is none, on the whole.
template <size_t index>
class StagePass : public mlir::PassWrapper<StagePass<index>, mlir::OperationPass<mlir::ModuleOp>> {
 public:
  StagePass() = default;
  StagePass(const StagePass& other) : StagePass::PassWrapper(other) {}

  llvm::StringRef getArgument() const override { return stages[index].argument; }
  llvm::StringRef getName() const override { return stages[index].argument; }
  llvm::StringRef getDescription() const override { return stages[index].description; }
  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    register_dialects(registry);
  }

  void runOnOperation() override {
    const Result<bool> done = attempt([&] {
      run_stage(this->getOperation());
      return true;
    });
    if (done) return;
    const auto location = [&](const Location& where) -> mlir::Location {
      if (where.line == 0) return this->getOperation().getLoc();
      return mlir::FileLineColLoc::get(&this->getContext(), where.file, where.line, where.column);
    };
    mlir::InFlightDiagnostic report =
        mlir::emitError(location(done.error().where), done.error().message);
    for (const Note& note : done.error().notes)
      report.attachNote(location(note.where)) << note.message;
    this->signalPassFailure();
  }

 private:
  void run_stage(mlir::Operation* whole) {
    if (stages[index].needs_chip && chip_.empty())
      refuse("this pass needs a chip, as in chip=sm_80");
    const Options options{chip_.empty() ? Target{} : parse_target(chip_, ptx_), family_};
    std::vector<mlir::Operation*> modules = ops_in(
        whole, [](mlir::Operation* op) { return op->getName().getStringRef() == "gpu.module"; });
    if (modules.empty()) modules = {whole};
    for (mlir::Operation* module : modules) stages[index].run(module, options);
  }

  mlir::Pass::Option<std::string> chip_{*this, "chip", llvm::cl::desc("Such as sm_90a or gfx942")};
  mlir::Pass::Option<std::string> ptx_{*this, "ptx", llvm::cl::desc("The PTX version to keep to")};
  mlir::Pass::Option<std::string> family_{*this, "family", llvm::cl::desc("Such as wmma")};
};

template <size_t... index>
void register_passes(std::index_sequence<index...> /*indices*/) {
  (mlir::PassRegistration<StagePass<index>>(), ...);
}

}  // namespace
}  // namespace warpmat::tile

int main(int argc, char** argv) {
  using namespace warpmat::tile;
  register_passes(std::make_index_sequence<stages.size()>());
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  mlir::DialectRegistry registry;
  register_dialects(registry);
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "warpmat's passes\n", registry));
}
