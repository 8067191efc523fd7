// From calls of intrinsics back to the vendors' dialects, for those who read or go on with the
// MLIR.
#include <mlir/Dialect/LLVMIR/NVVMDialect.h>

#include "catalog/catalog.h"
#include "tile/convert/stages.h"
#include "tile/convert/vendors.h"

namespace warpmat::tile {

using namespace mlir;

namespace {

using catalog::Meaning;

NVVM::MMATypes nvvm_type(Elem type) { return *NVVM::symbolizeMMATypes(name_of(type)); }

/// The op of the nvvm dialect for a call, or null if it has none.
Operation* nvvm_op_for(LLVM::CallIntrinsicOp call) {
  const std::vector<catalog::IntrinsicUse> uses = catalog::find_intrinsic(call.getIntrin());
  // An op takes the stride that some intrinsics leave out.
  if (uses.empty() || uses.front().intrinsic != &uses.front().form->intrinsics.back())
    return nullptr;
  const catalog::Form& form = *uses.front().form;
  if (form.arithmetic.sparse || form.arithmetic.scale_block > 0) return nullptr;
  ImplicitLocOpBuilder at(call.getLoc(), call);
  const ValueRange arguments = call.getArgs();
  const auto [m, n, k, blocks] = form.shape;
  // The intrinsic's name has the qualifiers that the op takes as attributes.
  SmallVector<NVVM::MMALayout> layouts;
  NVVM::MMAFrag matrix = NVVM::MMAFrag::c;
  for (const StringRef word : llvm::split(call.getIntrin(), '.')) {
    if (const auto layout = NVVM::symbolizeMMALayout(word)) layouts.push_back(*layout);
    matrix = NVVM::symbolizeMMAFrag(word).value_or(matrix);
  }
  if (form.meaning == Meaning::load_tile) {
    return NVVM::WMMALoadOp::create(at, call.getType(0), arguments[0], arguments[1], m, n, k,
                                    layouts[0], nvvm_type(form.result()->type), matrix);
  }
  if (form.meaning == Meaning::store_tile) {
    return NVVM::WMMAStoreOp::create(at, arguments.front(), m, n, k, layouts[0],
                                     nvvm_type(form.find("r")->type),
                                     arguments.drop_front().drop_back(), arguments.back());
  }
  if (form.meaning != Meaning::matmul_add || bits(form.matrix("a").type) == 1) return nullptr;
  const catalog::Operand &a = form.matrix("a"), &b = form.matrix("b");
  if (!a.layout.specified) {
    return NVVM::WMMAMmaOp::create(at, call.getType(0), m, n, k, layouts[0], layouts[1],
                                   nvvm_type(a.type), nvvm_type(form.result()->type), arguments);
  }
  if (is_float(a.type) && bits(a.type) <= 8) return nullptr;
  const auto overflow =
      form.arithmetic.satfinite ? NVVM::MMAIntOverflow::satfinite : NVVM::MMAIntOverflow::wrapped;
  return NVVM::MmaOp::create(
      at, call.getType(0), arguments.take_front(a.ir_values),
      arguments.slice(a.ir_values, b.ir_values), arguments.drop_front(a.ir_values + b.ir_values),
      ArrayRef<int64_t>{m, n, k}, std::nullopt,
      is_int(a.type) ? std::optional(overflow) : std::nullopt,
      std::array{nvvm_type(a.type), nvvm_type(b.type)}, std::array{layouts[0], layouts[1]});
}

/// The rocdl dialect names its ops as LLVM does. Those that take attributes are passed over.
Operation* rocdl_op_for(LLVM::CallIntrinsicOp call) {
  StringRef stem = call.getIntrin();
  if (!stem.consume_front("llvm.amdgcn.")) return nullptr;
  const auto name = RegisteredOperationName::lookup(("rocdl." + stem).str(), call.getContext());
  if (!name || !name->getAttributeNames().empty()) return nullptr;
  Operation* raised = OpBuilder(call).create(call.getLoc(), name->getIdentifier(), call.getArgs(),
                                             call.getResultTypes());
  const ScopedDiagnosticHandler silence(call.getContext(), [](mlir::Diagnostic&) {});
  if (succeeded(name->verifyInvariants(raised))) return raised;
  raised->erase();
  return nullptr;
}

}  // namespace

void raise_to_vendor_ops(Operation* module, const Target& target) {
  const bool is_nvidia = vendor_of(target.chip) == Vendor::nvidia;
  module->getContext()->getOrLoadDialect(is_nvidia ? "nvvm" : "rocdl");
  for (Operation* op : ops_in<LLVM::CallIntrinsicOp>(module)) {
    auto call = cast<LLVM::CallIntrinsicOp>(op);
    if (Operation* raised = is_nvidia ? nvvm_op_for(call) : rocdl_op_for(call)) {
      op->replaceAllUsesWith(raised);
      op->erase();
    }
  }
}

}  // namespace warpmat::tile
