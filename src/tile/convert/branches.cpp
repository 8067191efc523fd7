// scf becomes branches. Where the types allow they are the llvm dialect's at once, since those of
// `cf` would each have to be converted again.
#include <mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/Iterators.h>
#include <mlir/Rewrite/PatternApplicator.h>

#include "tile/convert/stages.h"

namespace warpmat::tile {

using namespace mlir;

namespace {

bool are_lowered(TypeRange types) { return llvm::all_of(types, LLVM::isCompatibleType); }

void copy_hints(Operation* loop, Operation* latch) {
  for (const NamedAttribute hint : loop->getAttrs()) {
    if (hint.getValue().getDialect().getNamespace() == "llvm")
      latch->setAttr(hint.getName(), hint.getValue());
  }
}

/// The ops of a counted loop, before its types are lowered and after.
struct HighOps {
  using Add = arith::AddIOp;
  using Compare = arith::CmpIOp;
  using Predicate = arith::CmpIPredicate;
  using Jump = cf::BranchOp;
  using Fork = cf::CondBranchOp;
};

struct LowOps {
  using Add = LLVM::AddOp;
  using Compare = LLVM::ICmpOp;
  using Predicate = LLVM::ICmpPredicate;
  using Jump = LLVM::BrOp;
  using Fork = LLVM::CondBrOp;
};

/// A loop with its test at the bottom, which is the only kind that ptxas unrolls. MLIR's own
/// pattern has the test at the top. It gets the long loops that may have no round: a way around one
/// of those makes ptxas hold what they carry twice, or spill.
template <class Ops>
LogicalResult lower_loop_with(scf::ForOp loop, PatternRewriter& rewriter) {
  constexpr unsigned long_loop = 80;  // ops, which ptxas would not unroll in any case
  const bool may_be_skipped = loop.getStaticTripCount().value_or(APInt()).isZero();
  if (may_be_skipped && llvm::hasNItemsOrMore(loop.getRegion().getOps(), long_loop))
    return failure();
  const mlir::Location where = loop.getLoc();
  Block *before = loop->getBlock(), *first = &loop.getRegion().front(),
        *last = &loop.getRegion().back();
  Operation* yield = last->getTerminator();
  Block* rest = rewriter.splitBlock(before, loop->getIterator());
  // Results are copied in a block of their own. In the loop, the copies would double its registers.
  Block* leaving = rewriter.createBlock(rest);
  Block* after = rewriter.createBlock(rest, loop.getResultTypes(),
                                      SmallVector<mlir::Location>(loop.getNumResults(), where));
  Ops::Jump::create(rewriter, where, ValueRange(), rest);

  const auto arguments = [](Value counter, ValueRange carried) {
    SmallVector<Value> all{counter};
    llvm::append_range(all, carried);
    return all;
  };
  const auto goes_on = [&](Value counter) {
    using Predicate = Ops::Predicate;
    return Ops::Compare::create(rewriter, where,
                                loop.getUnsignedCmp() ? Predicate::ult : Predicate::slt, counter,
                                loop.getUpperBound());
  };
  rewriter.setInsertionPointToEnd(before);
  const SmallVector<Value> initial = arguments(loop.getLowerBound(), loop.getInitArgs());
  if (may_be_skipped) {
    Ops::Fork::create(rewriter, where, goes_on(loop.getLowerBound()), first, initial, after,
                      loop.getInitArgs());
  } else {
    Ops::Jump::create(rewriter, where, initial, first);
  }

  rewriter.setInsertionPointToEnd(last);
  const Value next = Ops::Add::create(rewriter, where, first->getArgument(0), loop.getStep());
  auto latch = Ops::Fork::create(rewriter, where, goes_on(next), first,
                                 arguments(next, yield->getOperands()), leaving, ValueRange());
  copy_hints(loop, latch);
  rewriter.setInsertionPointToEnd(leaving);
  Ops::Jump::create(rewriter, where, yield->getOperands(), after);

  rewriter.eraseOp(yield);
  rewriter.inlineRegionBefore(loop.getRegion(), leaving);
  rewriter.replaceOp(loop, after->getArguments());
  return success();
}

LogicalResult lower_loop(scf::ForOp loop, PatternRewriter& rewriter) {
  return are_lowered(loop->getOperandTypes()) ? lower_loop_with<LowOps>(loop, rewriter)
                                              : lower_loop_with<HighOps>(loop, rewriter);
}

/// A loop whose second region only hands on what the first gave it.
LogicalResult lower_repeat(scf::WhileOp loop, PatternRewriter& rewriter) {
  if (!are_lowered(loop->getOperandTypes()) || !llvm::hasSingleElement(*loop.getAfterBody()) ||
      !llvm::equal(loop.getYieldOp().getResults(), loop.getAfterArguments())) {
    return failure();
  }
  Block *before = loop->getBlock(), *first = &loop.getBefore().front();
  auto test = cast<scf::ConditionOp>(loop.getBefore().back().getTerminator());
  Block* after = rewriter.splitBlock(before, loop->getIterator());
  rewriter.inlineRegionBefore(loop.getBefore(), after);
  rewriter.setInsertionPointToEnd(before);
  LLVM::BrOp::create(rewriter, loop.getLoc(), loop.getInits(), first);
  rewriter.setInsertionPoint(test);
  copy_hints(loop, LLVM::CondBrOp::create(rewriter, loop.getLoc(), test.getCondition(), first,
                                          test.getArgs(), after, ValueRange()));
  rewriter.replaceOp(loop, test.getArgs());
  rewriter.eraseOp(test);
  return success();
}

LogicalResult lower_choice(scf::IfOp choice, PatternRewriter& rewriter) {
  if (!are_lowered(choice.getResultTypes())) return failure();
  const mlir::Location where = choice.getLoc();
  Block* before = choice->getBlock();
  Block* after = rewriter.splitBlock(before, choice->getIterator());
  for (const Type type : choice.getResultTypes()) after->addArgument(type, where);
  const auto place = [&](Region& arm) {
    if (arm.empty()) return after;
    Block* first = &arm.front();
    Operation* yield = arm.back().getTerminator();
    rewriter.setInsertionPoint(yield);
    rewriter.replaceOpWithNewOp<LLVM::BrOp>(yield, yield->getOperands(), after);
    rewriter.inlineRegionBefore(arm, after);
    return first;
  };
  Block *if_true = place(choice.getThenRegion()), *if_false = place(choice.getElseRegion());
  rewriter.setInsertionPointToEnd(before);
  LLVM::CondBrOp::create(rewriter, where, choice.getCondition(), if_true, if_false);
  rewriter.replaceOp(choice, after->getArguments());
  return success();
}

}  // namespace

/// Each op of scf splits its block, and moves the ops that follow. So the last is lowered first.
void lower_to_branches(Operation* module) {
  MLIRContext* context = module->getContext();
  context->loadDialect<cf::ControlFlowDialect, LLVM::LLVMDialect>();
  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  patterns.add(lower_loop, /*benefit=*/2);
  patterns.add(lower_repeat, /*benefit=*/3);
  patterns.add(lower_choice, /*benefit=*/2);
  const FrozenRewritePatternSet frozen(std::move(patterns));
  PatternApplicator applicator(frozen);
  applicator.applyDefaultCostModel();
  PatternRewriter rewriter(context);
  // Parallel loops become plain ones first.
  for (bool makes_loops = true; std::exchange(makes_loops, false);) {
    std::vector<Operation*> ops;
    module->walk<WalkOrder::PreOrder, ReverseIterator>([&](Operation* op) {
      if (op->getNumRegions() > 0 && isa<scf::SCFDialect>(op->getDialect()) &&
          !op->hasTrait<OpTrait::IsTerminator>()) {
        ops.push_back(op);
      }
    });
    for (Operation* op : ops) {
      const bool is_parallel = isa<scf::ParallelOp, scf::ForallOp>(op);
      rewriter.setInsertionPoint(op);
      makes_loops |= succeeded(applicator.matchAndRewrite(op, rewriter)) && is_parallel;
    }
  }
}

}  // namespace warpmat::tile
