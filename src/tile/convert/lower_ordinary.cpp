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
#include <mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h>
#include <mlir/Conversion/UBToLLVM/UBToLLVM.h>
#include <mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h>
#include <mlir/Conversion/VectorToSCF/VectorToSCF.h>
#include <mlir/Dialect/Affine/Transforms/Transforms.h>
#include <mlir/Dialect/Arith/Transforms/Passes.h>
#include <mlir/Dialect/GPU/Transforms/Passes.h>
#include <mlir/Dialect/Math/Transforms/Passes.h>
#include <mlir/Dialect/MemRef/Transforms/Transforms.h>
#include <mlir/Dialect/Vector/Transforms/LoweringPatterns.h>
#include <mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h>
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

void rewrite(Operation* module, RewritePatternSet patterns) {
  if (patterns.getNativePatterns().empty()) return;
  const auto config =
      GreedyRewriteConfig().setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled);
  // An op that is left over is reported when it cannot be lowered.
  (void)applyPatternsGreedily(module, std::move(patterns), config);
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

void expand(Operation* module) {
  const llvm::StringSet<> names = names_in(module);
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
  rewrite(module, std::move(patterns));
}

/// MLIR would give each such element a byte of its own, where tiles and launches pack them.
void refuse_narrow_elements(Operation* module) {
  const auto is_packed = [](Type type) {
    const auto memref = dyn_cast<MemRefType>(type);
    return memref && memref.getElementType().isIntOrFloat() &&
           one_of(memref.getElementTypeBitWidth(), 2U, 4U, 6U);
  };
  for (Operation* op : ops_in(module, [&](Operation* one) {
         return llvm::any_of(one->getOperandTypes(), is_packed) && !isMemoryEffectFree(one);
       })) {
    fail(place_of(op->getLoc()),
         "{} cannot reach elements that are packed into bytes; use a tile, or a memref of vectors",
         op->getName().getStringRef().str());
  }
}

void refuse_what_is_left(Operation* module, const ConversionTarget& legal, const Target& target) {
  const std::vector<Operation*> left =
      ops_in(module, [&](Operation* op) { return op != module && !legal.isLegal(op); });
  if (left.empty()) return;
  const auto culprit = std::ranges::find_if_not(left, llvm::IsaPred<UnrealizedConversionCastOp>);
  Operation* op = culprit == left.end() ? left.front() : *culprit;
  std::string types;
  llvm::raw_string_ostream(types) << FunctionType::get(op->getContext(), op->getOperandTypes(),
                                                       op->getResultTypes());
  fail(place_of(op->getLoc()), "there is no lowering of {} : {} for {}",
       op->getName().getStringRef().str(), types, target.chip);
}

}  // namespace

void expand_before_tiles(Operation* module, const Target& target) {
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
  MLIRContext& context = *module->getContext();
  refuse_narrow_elements(module);
  expand(module);

  const llvm::StringSet<> names = names_in(module);
  LLVMTypeConverter types(&context);
  add_address_spaces(types, target);
  ConversionTarget legal(context);
  legal.addLegalDialect("llvm");
  RewritePatternSet patterns(&context);
  SymbolTableCollection symbols;
  populateFuncToLLVMConversionPatterns(types, patterns, &symbols);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  if (has_any(names, {"arith.ceildivsi", "arith.ceildivui", "arith.floordivsi"})) {
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  }
  if (has_any(names, {"scf", "cf"})) {
    load(context, {"cf"});
    populateSCFToControlFlowConversionPatterns(patterns);
    cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  }
  if (names.contains("memref"))
    populateFinalizeMemRefToLLVMConversionPatterns(types, patterns, &symbols);
  if (names.contains("index")) index::populateIndexToLLVMConversionPatterns(types, patterns);
  if (names.contains("math")) populateMathToLLVMConversionPatterns(types, patterns);
  if (names.contains("ub")) ub::populateUBToLLVMConversionPatterns(types, patterns);
  if (names.contains("vector")) populateVectorToLLVMConversionPatterns(types, patterns);
  add_vendor_patterns(names, target, types, patterns, legal);
  run_or_throw(context, [&] { return applyPartialConversion(module, legal, std::move(patterns)); });

  SmallVector<UnrealizedConversionCastOp> casts;
  module->walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  refuse_what_is_left(module, legal, target);
}

}  // namespace warpmat::tile
