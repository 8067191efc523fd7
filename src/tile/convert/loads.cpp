#include "tile/convert/loads.h"

#include <mlir/Interfaces/SideEffectInterfaces.h>

#include "tile/convert/stages.h"

namespace warpmat::tile {

using namespace mlir;

bool Loads::can_take(Operation* op) const {
  if (waiting_.empty() || !isa<LoadOp>(op)) return false;
  const auto is_arithmetic = [](Operation* other) {
    return other->getNumRegions() == 0 && isPure(other) &&
           !isa_and_present<TileDialect>(other->getDialect()) &&
           llvm::none_of(other->getOperandTypes(), llvm::IsaPred<MatrixType>);
  };
  do {
    op = op->getPrevNode();
  } while (op != nullptr && is_arithmetic(op));
  return op == last_;
}

void Loads::add(LoadOp op, const Window& window) {
  last_ = op;
  if (const auto test = alignment_test(out_, wanted(op), window, plan_.movers()))
    return waiting_.push_back({op, window, *test});
  finish();
  words_[op] = load(out_, wanted(op), window, plan_.movers()).words;
}

Values Loads::load_all(bool are_aligned) {
  Values words;
  for (const auto& [op, window, test] : waiting_) {
    out_.stand_for(op);
    on_behalf_of(op, [&] {
      llvm::append_range(words, load_as_known(out_, test.as_loaded,
                                              are_aligned ? test.aligned : window, plan_.movers())
                                    .words);
    });
  }
  return words;
}

void Loads::finish() {
  if (waiting_.empty()) return;
  out_.move_before(last_);
  Value are_aligned = out_.constant(1, out_.integer(1));
  SmallVector<Type> types;
  for (const auto& [op, window, test] : waiting_) {
    are_aligned = out_.apply(Binary::bit_and, test.condition, are_aligned);
    types.append(test.as_loaded.words(), word_type(out_, test.as_loaded));
  }
  // This marks the branch for `take_out_rare_loads`.
  if (vendor_of(out_.target().chip) == Vendor::nvidia)
    are_aligned = out_.intrinsic("llvm.expect", out_.integer(1),
                                 {are_aligned, out_.constant(1, out_.integer(1))});
  const Values all = out_.either(are_aligned, types, [&](bool holds) { return load_all(holds); });

  ArrayRef<Value> rest = all;
  for (const auto& [op, window, test] : waiting_) {
    const ArrayRef<Value> loaded = rest.take_front(test.as_loaded.words());
    rest = rest.drop_front(loaded.size());
    out_.stand_for(op);
    words_[op->getResult(0)] =
        test.as_loaded.layout == wanted(op).layout
            ? Values(loaded)
            : transpose_words(out_, loaded, loaded.front().getType(), plan_.movers());
  }
  // Where a tile is needed as one value, that is made at its op.
  for (const Waiting& one : waiting_) {
    if (one.op != last_) one.op->moveAfter(last_);
  }
  waiting_.clear();
  out_.stand_for(last_);
}

}  // namespace warpmat::tile
