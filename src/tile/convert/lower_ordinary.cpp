// The dialects that have nothing to do with matrices, by MLIR's own patterns. Making patterns and
// loading dialects is most of the time of a small compile, so only those in use are.
#include <mlir/Conversion/AffineToStandard/AffineToStandard.h>
#include <mlir/Conversion/ArithToLLVM/ArithToLLVM.h>
#include <mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h>
#include <mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h>
#include <mlir/Conversion/IndexToLLVM/IndexToLLVM.h>
#include <mlir/Conversion/LLVMCommon/TypeConverter.h>
#include <mlir/Conversion/MathToLLVM/MathToLLVM.h>
#include <mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h>
#include <mlir/Conversion/UBToLLVM/UBToLLVM.h>
#include <mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h>
#include <mlir/Conversion/VectorToSCF/VectorToSCF.h>
#include <mlir/Dialect/Affine/Transforms/Transforms.h>
#include <mlir/Dialect/Arith/Transforms/Passes.h>
#include <mlir/Dialect/GPU/Transforms/Passes.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Math/Transforms/Passes.h>
#include <mlir/Dialect/MemRef/Transforms/Transforms.h>
#include <mlir/Dialect/Vector/Transforms/LoweringPatterns.h>
#include <mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h>
#include <mlir/IR/Iterators.h>
#include <mlir/Transforms/GreedyPatternRewriteDriver.h>

#include "support/error.h"
#include "tile/convert/stages.h"
#include "tile/convert/vendors.h"

namespace warpmat::tile {

using namespace mlir;

namespace {

/// The names of the ops in a module's functions, and of their dialects.
llvm::StringSet<> names_in(Operation* module) {
  DenseSet<OperationName> kinds;
  module->getRegion(0).walk([&](Operation* op) { kinds.insert(op->getName()); });
  llvm::StringSet<> names;
  for (const OperationName kind : kinds) {
    names.insert(kind.getStringRef());
    names.insert(kind.getDialectNamespace());
  }
  return names;
}

bool has_any(const llvm::StringSet<>& names, std::initializer_list<StringRef> wanted) {
  return llvm::any_of(wanted, [&](StringRef name) { return names.contains(name); });
}

void load(MLIRContext& context, std::initializer_list<StringRef> dialects) {
  for (const StringRef name : dialects) context.getOrLoadDialect(name);
}

/// Whether there was any pattern to apply.
bool rewrite(Operation* module, RewritePatternSet patterns) {
  if (patterns.getNativePatterns().empty()) return false;
  DenseSet<OperationName> roots;
  for (const auto& pattern : patterns.getNativePatterns()) {
    if (const std::optional<OperationName> root = pattern->getRootKind()) roots.insert(*root);
  }
  // The patterns that name no op are all for the vector dialect.
  const Dialect* vectors = module->getContext()->getLoadedDialect("vector");
  const std::vector<Operation*> ops = ops_in(module, [&](Operation* op) {
    return op->getDialect() == vectors || roots.contains(op->getName());
  });
  const auto config = GreedyRewriteConfig()
                          .setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
                          .setScope(&module->getRegion(0));
  // An op that is left over is reported when it cannot be lowered.
  (void)applyOpPatternsGreedily(ops, std::move(patterns), config);
  return true;
}

void add_affine_expansions(RewritePatternSet& patterns) {
  load(*patterns.getContext(), {"affine", "memref", "scf"});
  affine::populateAffineExpandIndexOpsAsAffinePatterns(patterns);
  populateAffineToStdConversionPatterns(patterns);
}

/// Down to vectors of one dimension, which LLVM has.
void add_vector_expansions(RewritePatternSet& patterns) {
  using namespace vector;
  populateVectorToVectorCanonicalizationPatterns(patterns);
  populateVectorBroadcastLoweringPatterns(patterns);
  populateVectorContractLoweringPatterns(patterns, VectorContractLowering::Dot);
  populateVectorMultiReductionLoweringPatterns(patterns,
                                               VectorMultiReductionLowering::InnerParallel);
  populateVectorMaskOpLoweringPatterns(patterns);
  populateVectorMaskMaterializationPatterns(patterns, /*force32BitVectorIndices=*/false);
  populateVectorShapeCastLoweringPatterns(patterns);
  populateVectorTransposeLoweringPatterns(patterns, VectorTransposeLowering::EltWise);
  populateVectorInsertExtractStridedSliceTransforms(patterns);
  populateVectorStepLoweringPatterns(patterns);
  populateVectorRankReducingFMAPattern(patterns);
  populateVectorTransferPermutationMapLoweringPatterns(patterns);
  populateVectorTransferLoweringPatterns(patterns, /*maxTransferRank=*/1);
  populateVectorToSCFConversionPatterns(patterns, VectorTransferToSCFOptions().enableFullUnroll());
}

/// No chip has these functions, and there is no library to call.
void add_math_expansions(RewritePatternSet& patterns) {
  const auto lacking = [](StringRef name) {
    name.consume_front("math.");
    return !one_of(name, "exp2", "rsqrt");
  };
  math::populateExpansionPatterns(
      patterns, {"sinh", "cosh", "tan", "asinh", "acosh", "atanh", "powf", "fpowi"});
  populateMathF32ExpansionPatterns(patterns, lacking);
  populateMathPolynomialApproximationPatterns(patterns, lacking);
}

/// Whether anything may have changed.
bool expand(Operation* module, const llvm::StringSet<>& names) {
  RewritePatternSet patterns(module->getContext());
  const bool has_views =
      has_any(names, {"memref.subview", "memref.expand_shape", "memref.collapse_shape"});
  if (has_views || names.contains("vector")) add_affine_expansions(patterns);
  if (has_views) memref::populateExpandStridedMetadataPatterns(patterns);
  if (names.contains("vector")) add_vector_expansions(patterns);
  if (names.contains("math")) {
    load(*module->getContext(), {"vector"});
    add_math_expansions(patterns);
  }
  return rewrite(module, std::move(patterns));
}

/// MLIR would give each such element a byte of its own, where tiles and launches pack them.
void refuse_narrow_elements(Operation* module) {
  const auto is_packed = [](Type type) {
    const auto memref = dyn_cast<MemRefType>(type);
    return memref && memref.getElementType().isIntOrFloat() &&
           one_of(memref.getElementTypeBitWidth(), 2U, 4U, 6U);
  };
  for (Operation* op : ops_in(module, [&](Operation* one) {
         return llvm::any_of(one->getOperandTypes(), is_packed) &&
                one->getName().getDialectNamespace() != "tile" && !isMemoryEffectFree(one);
       })) {
    fail(place_of(op->getLoc()),
         "{} cannot reach elements that are packed into bytes; use a tile, or a memref of vectors",
         op->getName().getStringRef().str());
  }
}

void drop_dead_ops(Operation* module) {
  module->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation* op) {
    if (op->getNumResults() > 0 && op->getNumRegions() == 0 && isOpTriviallyDead(op)) op->erase();
  });
}

/// Those of neither the llvm nor the tile dialect, which are most often the few.
std::vector<Operation*> outermost_foreign_ops(Operation* module) {
  const Dialect *llvm_dialect = module->getContext()->getLoadedDialect("llvm"),
                *tile_dialect = module->getContext()->getLoadedDialect("tile");
  std::vector<Operation*> found;
  module->getRegion(0).walk<WalkOrder::PreOrder>([&](Operation* op) {
    if (one_of(op->getDialect(), llvm_dialect, tile_dialect)) return WalkResult::advance();
    found.push_back(op);
    return WalkResult::skip();
  });
  return found;
}

/// Removes the casts that cancel out, and fails if any other op is left that is not `legal`.
void finish(Operation* module, const ConversionTarget& legal, const Target& target) {
  std::vector<Operation*> left = outermost_foreign_ops(module);
  SmallVector<UnrealizedConversionCastOp> casts, stuck;
  std::erase_if(left, [&](Operation* op) {
    if (legal.isLegal(op)) return true;
    if (auto cast = dyn_cast<UnrealizedConversionCastOp>(op)) casts.push_back(cast);
    return isa<UnrealizedConversionCastOp>(op);
  });
  reconcileUnrealizedCasts(casts, &stuck);
  llvm::append_range(left, stuck);
  if (left.empty()) return;
  Operation* op = left.front();
  const bool is_nvidia = vendor_of(target.chip) == Vendor::nvidia;
  if (const StringRef dialect = op->getName().getDialectNamespace();
      is_nvidia ? one_of(dialect, "amdgpu", "rocdl") : one_of(dialect, "nvgpu", "nvvm")) {
    fail(place_of(op->getLoc()), "{} is for {}'s chips, and {} is not one",
         op->getName().getStringRef().str(), is_nvidia ? "AMD" : "NVIDIA", target.chip);
  }
  std::string types;
  llvm::raw_string_ostream(types) << FunctionType::get(op->getContext(), op->getOperandTypes(),
                                                       op->getResultTypes());
  fail(place_of(op->getLoc()), "there is no lowering of {} : {} for {}",
       op->getName().getStringRef().str(), types, target.chip);
}

void convert(Operation* module, const llvm::StringSet<>& names, const Target& target) {
  const std::vector<Operation*> foreign = outermost_foreign_ops(module);
  if (foreign.empty()) return;
  MLIRContext& context = *module->getContext();
  LLVMTypeConverter types(&context);
  add_address_spaces(types, target);
  ConversionTarget legal(context);
  legal.addLegalDialect("llvm", "tile");
  // Most ops are these, and an op's own entry is found sooner than its dialect's.
  for (const OperationName name : context.getRegisteredOperationsByDialect("tile"))
    legal.addLegalOp(name);
  RewritePatternSet patterns(&context);
  SymbolTableCollection symbols;
  if (names.contains("func")) populateFuncToLLVMConversionPatterns(types, patterns, &symbols);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  if (has_any(names, {"arith.ceildivsi", "arith.ceildivui", "arith.floordivsi"})) {
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  }
  if (has_any(names, {"scf", "cf"}))
    cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  if (names.contains("memref"))
    populateFinalizeMemRefToLLVMConversionPatterns(types, patterns, &symbols);
  if (names.contains("index")) index::populateIndexToLLVMConversionPatterns(types, patterns);
  if (names.contains("math")) populateMathToLLVMConversionPatterns(types, patterns);
  if (names.contains("ub")) ub::populateUBToLLVMConversionPatterns(types, patterns);
  if (names.contains("vector")) populateVectorToLLVMConversionPatterns(types, patterns);
  add_vendor_patterns(names, target, types, patterns, legal);
  run_or_throw(context,
               [&] { return applyPartialConversion(foreign, legal, std::move(patterns)); });
  // The conversion leaves a loop's hints where the translation to LLVM IR does not look.
  for (Operation* branch : ops_in<LLVM::BrOp, LLVM::CondBrOp>(module)) {
    if (const Attribute hints = branch->removeDiscardableAttr("loop_annotation"))
      branch->setAttr("loop_annotation", hints);
  }
  finish(module, legal, target);
}

/// Memrefs travel as descriptors. The checker has to see each value in them, and what only builds
/// them takes long to translate.
void see_through_descriptors(Operation* module) {
  for (Operation* op : ops_in<LLVM::ExtractValueOp>(module)) {
    SmallVector<OpFoldResult> folded;
    if (failed(op->fold(folded)) || folded.empty()) continue;
    if (const auto inserted = dyn_cast<Value>(folded.front()))
      op->getResult(0).replaceAllUsesWith(inserted);
  }
  drop_dead_ops(module);
}

}  // namespace

void expand_before_tiles(Operation* module, const Target& target) {
  refuse_narrow_elements(module);
  const llvm::StringSet<> names = names_in(module);
  RewritePatternSet patterns(module->getContext());
  if (names.contains("affine")) add_affine_expansions(patterns);
  if (has_any(names, {"gpu.all_reduce", "gpu.subgroup_reduce", "gpu.shuffle"})) {
    load(*module->getContext(), {"cf", "memref", "vector"});
    populateGpuAllReducePatterns(patterns);
    populateGpuShufflePatterns(patterns);
    populateGpuBreakDownSubgroupReducePatterns(patterns);
    populateGpuLowerSubgroupReduceToShufflePatterns(patterns, target.wave);
    populateGpuLowerClusteredSubgroupReduceToShufflePatterns(patterns, target.wave);
  }
  rewrite(module, std::move(patterns));
}

void lower_ordinary_ops(Operation* module, const Target& target) {
  drop_dead_ops(module);
  llvm::StringSet<> names = names_in(module);
  if (expand(module, names)) names = names_in(module);
  if (names.contains("scf")) lower_to_branches(module);

  convert(module, names, target);
  see_through_descriptors(module);
}

}  // namespace warpmat::tile
