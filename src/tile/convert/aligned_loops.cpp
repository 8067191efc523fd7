#include "tile/convert/aligned_loops.h"

#include <llvm/ADT/SetVector.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

#include "tile/convert/stages.h"
#include "tile/convert/windows.h"

namespace warpmat::tile {

using namespace mlir;

namespace {

/// The arguments that have an offset or a distance between rows which only the run can tell.
Values loose_arguments(Operation* kernel, Alignments& alignments) {
  Values found;
  for (const Value argument : kernel->getRegion(0).getArguments()) {
    auto type = dyn_cast<MemRefType>(argument.getType());
    if (!type || !type.isStrided()) continue;
    const auto& [steps, offset] = alignments.strides(type);
    if (ShapedType::isDynamic(offset) || llvm::any_of(steps, ShapedType::isDynamic))
      found.push_back(argument);
  }
  return found;
}

/// Whether these memrefs are all as `Alignments` takes its `aligned` ones to be.
Value test_alignment(ImplicitLocOpBuilder at, ArrayRef<Value> memrefs, Alignments& alignments) {
  at.getContext()->loadDialect<memref::MemRefDialect, scf::SCFDialect>();
  const Value zero = arith::ConstantIndexOp::create(at, 0);
  Value stray = zero;
  for (const Value memref : memrefs) {
    const auto type = cast<MemRefType>(memref.getType());
    const Value mask = arith::ConstantIndexOp::create(at, elements_per_access(type) - 1);
    const auto require = [&](int64_t declared, Value given) {
      if (!ShapedType::isDynamic(declared)) return;
      stray = arith::OrIOp::create(at, stray, arith::AndIOp::create(at, given, mask));
    };
    auto layout = memref::ExtractStridedMetadataOp::create(at, memref);
    const auto& [steps, offset] = alignments.strides(type);
    require(offset, layout.getOffset());
    for (int dim = 0; dim < type.getRank() - 1; ++dim)
      require(steps[dim], layout.getStrides()[dim]);
  }
  return arith::CmpIOp::create(at, arith::CmpIPredicate::eq, stray, zero);
}

}  // namespace

AlignedLoops::AlignedLoops(Operation* function, Plan& plan) {
  const Values loose = is_kernel(function) ? loose_arguments(function, everywhere_) : Values();
  if (loose.empty()) return;
  Alignments hoped(loose);
  llvm::SetVector<Value> arguments;
  llvm::SetVector<Operation*> loops;
  for (Operation* op : ops_in<LoadOp, StoreOp>(function)) {
    Operation* outermost = nullptr;
    for (Operation* around = op; around != function; around = around->getParentOp()) {
      if (isa<scf::ForOp, scf::WhileOp>(around)) outermost = around;
    }
    const Access access = Access::of(op);
    const Value buffer = buffer_of(access.memref);
    if (outermost == nullptr || !llvm::is_contained(loose, buffer)) continue;
    const int enough = alignment_worth_a_test(plan.distribution(access.tile),
                                              space_of(access.memref.getType().getMemorySpace()));
    if (access.row_alignment(everywhere_) < enough && access.row_alignment(hoped) >= enough) {
      arguments.insert(buffer);
      loops.insert(outermost);
    }
  }
  if (loops.empty()) return;
  tested_ = Alignments(arguments.getArrayRef());
  const Value test = test_alignment(
      ImplicitLocOpBuilder::atBlockBegin(function->getLoc(), &function->getRegion(0).front()),
      arguments.getArrayRef(), everywhere_);
  for (Operation* loop : loops) copy_under(test, loop);
}

void AlignedLoops::copy_under(Value test, Operation* loop) {
  ImplicitLocOpBuilder at(loop->getLoc(), loop);
  auto choice = scf::IfOp::create(at, loop->getResultTypes(), test, /*addThenBlock=*/true,
                                  /*addElseBlock=*/true);
  loop->replaceAllUsesWith(choice);
  at.setInsertionPointToStart(choice.thenBlock());
  Operation* copy = at.clone(*loop);
  scf::YieldOp::create(at, copy->getResults());
  in_copies_.insert_range(ops_in<LoadOp, StoreOp>(copy));
  at.setInsertionPointToStart(choice.elseBlock());
  loop->moveBefore(scf::YieldOp::create(at, loop->getResults()));
}

}  // namespace warpmat::tile
