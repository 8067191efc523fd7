#include <llvm/Support/SourceMgr.h>
#include <mlir/Dialect/DLTI/DLTI.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/GPU/Transforms/Passes.h>
#include <mlir/Parser/Parser.h>
#include <mlir/Pass/PassManager.h>

// The dialects' classes alone, which is much less to compile than their ops.
#include <mlir/Dialect/Affine/IR/AffineOpsDialect.h.inc>
#include <mlir/Dialect/Async/IR/AsyncOpsDialect.h.inc>
#include <mlir/Dialect/Bufferization/IR/BufferizationOpsDialect.h.inc>
#include <mlir/Dialect/ControlFlow/IR/ControlFlowOpsDialect.h.inc>
#include <mlir/Dialect/Func/IR/FuncOpsDialect.h.inc>
#include <mlir/Dialect/Index/IR/IndexOpsDialect.h.inc>
#include <mlir/Dialect/Linalg/IR/LinalgOpsDialect.h.inc>
#include <mlir/Dialect/Math/IR/MathOpsDialect.h.inc>
#include <mlir/Dialect/MemRef/IR/MemRefOpsDialect.h.inc>
#include <mlir/Dialect/SCF/IR/SCFOpsDialect.h.inc>
#include <mlir/Dialect/Tensor/IR/TensorOpsDialect.h.inc>
#include <mlir/Dialect/UB/IR/UBOpsDialect.h.inc>

#include "support/error.h"
#include "tile/convert/stages.h"
#include "tile/convert/vendors.h"
#include "tile/dialect/dialect.h"

namespace warpmat::tile {

using namespace mlir;

namespace {

/// What to write instead, where the gpu dialect refuses something that the tile dialect takes.
void add_advice(Diagnostic& refusal) {
  const StringRef message = refusal.message;
  if (message.contains("MMAMatrixType elements")) {
    refusal.notes.push_back(
        {refusal.where,
         "!tile.matrix and vector.contract also carry bf16, signless integers, 4-bit integers and "
         "the 8-, 6- and 4-bit floats"});
  } else if (message.contains("memref most minor dim must have unit stride")) {
    refusal.notes.push_back({refusal.where, "tile.load and tile.store take any strides"});
  }
}

OwningOpRef<ModuleOp> parse(const Source& source, MLIRContext& context) {
  OwningOpRef<ModuleOp> file;
  try {
    run_or_throw(context, [&] {
      file = parseSourceString<ModuleOp>(source.contents, ParserConfig(&context), source.name);
      return success(static_cast<bool>(file));
    });
  } catch (Error& error) {
    add_advice(error.diagnostic);
    throw;
  }
  return file;
}

void outline_launches(ModuleOp file) {
  PassManager passes(file.getContext());
  passes.addPass(createGpuLaunchSinkIndexComputationsPass());
  passes.addPass(createGpuKernelOutliningPass());
  run_or_throw(*file.getContext(), [&] { return passes.run(file); });
}

/// Moves what `from` holds into `to`. A name that is taken gives way to one that has the module's.
void merge(gpu::GPUModuleOp from, gpu::GPUModuleOp to, SymbolTable& symbols) {
  for (Operation& op : llvm::make_early_inc_range(*from.getBody())) {
    auto symbol = dyn_cast<SymbolOpInterface>(op);
    if (!symbol) continue;
    if (Operation* earlier = symbols.lookup(symbol.getName())) {
      if (symbol.isDeclaration() && earlier->getAttrDictionary() == op.getAttrDictionary()) {
        op.erase();
        continue;
      }
      std::string name = (from.getName() + "_" + symbol.getName()).str();
      while (symbols.lookup(name) != nullptr || from.lookupSymbol(name) != nullptr) name += '_';
      const auto renamed = StringAttr::get(to.getContext(), name);
      run_or_throw(*to.getContext(), [&] { return symbol.replaceAllSymbolUses(renamed, from); });
      symbol.setName(renamed);
    }
  }
  for (Operation& op : llvm::make_early_inc_range(*from.getBody())) {
    op.moveBefore(to.getBody(), to.getBody()->end());
    if (isa<SymbolOpInterface>(op)) symbols.insert(&op);
  }
}

std::string type_name(Type type) {
  if (type.isIndex()) return "b64";
  if (type.isSignlessInteger()) return formatted("b{}", type.getIntOrFloatBitWidth());
  if (const std::optional<Elem> format = format_of(type)) return std::string(name_of(*format));
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return text;
}

}  // namespace

Parameter parameter_of(Type type) {
  if (is_pointer(type)) return {.kind = Parameter::Kind::pointer};
  auto memref = dyn_cast<MemRefType>(type);
  if (!memref || !memref.isStrided()) return {.type = type_name(type)};
  const auto size = [](int64_t n) -> long {
    return ShapedType::isDynamic(n) ? Parameter::dynamic : n;
  };
  const auto [strides, offset] = memref.getStridesAndOffset();
  Parameter parameter{.kind = Parameter::Kind::memref,
                      .type = type_name(getElementTypeOrSelf(memref.getElementType())),
                      .offset = size(offset)};
  llvm::transform(memref.getShape(), std::back_inserter(parameter.shape), size);
  llvm::transform(strides, std::back_inserter(parameter.strides), size);
  if (const auto vector = dyn_cast<VectorType>(memref.getElementType())) {
    parameter.element_shape = vector.getShape().vec();
  }
  return parameter;
}

void register_dialects(DialectRegistry& registry) {
  registry.insert<TileDialect, affine::AffineDialect, arith::ArithDialect, async::AsyncDialect,
                  bufferization::BufferizationDialect, cf::ControlFlowDialect, DLTIDialect,
                  func::FuncDialect, gpu::GPUDialect, index::IndexDialect, linalg::LinalgDialect,
                  math::MathDialect, memref::MemRefDialect, scf::SCFDialect, tensor::TensorDialect,
                  ub::UBDialect, vector::VectorDialect>();
  register_vendor_dialects(registry);
}

OwningOpRef<Operation*> read_device_code(const Source& source, MLIRContext& context,
                                         const KernelMaker& make_kernels) {
  OwningOpRef<ModuleOp> file = parse(source, context);
  if (!ops_in<gpu::LaunchOp>(*file).empty()) outline_launches(*file);
  const std::vector<Operation*> modules = ops_in<gpu::GPUModuleOp>(*file);
  if (modules.empty()) {
    context.loadDialect<gpu::GPUDialect>();
    OpBuilder builder(&context);
    auto whole = gpu::GPUModuleOp::create(builder, file->getLoc(), "kernels");
    whole.getBodyRegion().takeBody(file->getBodyRegion());
    OwningOpRef<Operation*> owner(whole);
    if (make_kernels && kernels_in(whole).empty()) make_kernels(whole);
    if (kernels_in(whole).empty()) {
      fail({source.name},
           "there is no device code: no gpu.module, gpu.launch or kernel function, and no "
           "linalg.matmul");
    }
    return owner;
  }
  auto first = cast<gpu::GPUModuleOp>(modules.front());
  SymbolTable symbols(first);
  for (Operation* module : modules) {
    if (module->getParentOfType<gpu::GPUModuleOp>()) {
      fail(place_of(module->getLoc()), "a gpu.module cannot be inside another");
    }
    if (module != first) merge(cast<gpu::GPUModuleOp>(module), first, symbols);
  }
  first->remove();
  return first.getOperation();
}

std::vector<Kernel> kernels_in(Operation* module) {
  std::vector<Kernel> kernels;
  for (auto function : module->getRegion(0).getOps<FunctionOpInterface>()) {
    if (!is_kernel(function)) continue;
    if (function.getNumResults() > 0) fail(place_of(function.getLoc()), "a kernel returns nothing");
    Kernel& kernel = kernels.emplace_back(function.getName().str());
    llvm::transform(function.getArgumentTypes(), std::back_inserter(kernel.parameters),
                    parameter_of);
  }
  return kernels;
}

}  // namespace warpmat::tile
