// What every kernel uses of the gpu dialect. MLIR's patterns for it need the vendor's dialect,
// whose loading takes longer than all of this, and on AMD they call a device library.
#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/IR/PatternMatch.h>

#include "support/error.h"
#include "tile/convert/stages.h"
#include "tile/emit/emitter.h"

namespace warpmat::tile {

using namespace mlir;

namespace {

using enum Binary;
using gpu::Dimension;

/// A thread's place in the launch. Every value is an i32, but for the global index.
class Launch {
 public:
  Launch(Emitter& out, Operation* function)
      : out_(out),
        is_nvidia_(vendor_of(out.target().chip) == Vendor::nvidia),
        block_size_(function->getAttrOfType<DenseI32ArrayAttr>("gpu.known_block_size")) {}

  /// Null for an op that asks for something else.
  Value read(Operation* op) {
    const int wave = out_.target().wave;
    return TypeSwitch<Operation*, Value>(op)
        .Case([&](gpu::ThreadIdOp id) { return thread(id.getDimension()); })
        .Case([&](gpu::BlockIdOp id) { return block(id.getDimension()); })
        .Case([&](gpu::BlockDimOp size) { return threads(size.getDimension()); })
        .Case([&](gpu::GridDimOp size) { return blocks(size.getDimension()); })
        .Case([&](gpu::GlobalIdOp id) { return global(id.getDimension()); })
        .Case([&](gpu::LaneIdOp) { return out_.lane(); })
        .Case([&](gpu::SubgroupSizeOp) { return out_.i32(wave); })
        .Case([&](gpu::SubgroupIdOp) { return out_.apply(div, thread_in_block(), wave); })
        .Case([&](gpu::NumSubgroupsOp) {
          return out_.apply(div, out_.apply(add, threads_in_block(), wave - 1), wave);
        })
        .Default(Value());
  }

 private:
  Value special(std::string_view nvidia, std::string_view amd, Dimension dim) {
    return out_.special_register(nvidia, amd, stringifyDimension(dim));
  }

  /// One of the arguments that AMD's runtime adds to a kernel's own, as code object 5 lays them
  /// out.
  Value hidden_argument(int first_byte, int bits, Dimension dim) {
    const Value all = out_.intrinsic("llvm.amdgcn.implicitarg.ptr", out_.pointer(Space::constant));
    const Value place =
        out_.advance(all, out_.i64(first_byte + bits / 8 * static_cast<int>(dim)), 8);
    return out_.resize(out_.load(out_.integer(bits), place, bits / 8), 32);
  }

  Value thread(Dimension dim) { return special("tid", "workitem.id", dim); }
  Value block(Dimension dim) { return special("ctaid", "workgroup.id", dim); }
  Value blocks(Dimension dim) {
    return is_nvidia_ ? special("nctaid", {}, dim) : hidden_argument(0, 32, dim);
  }
  Value threads(Dimension dim) {
    if (block_size_) return out_.i32(block_size_[static_cast<int>(dim)]);
    return is_nvidia_ ? special("ntid", {}, dim) : hidden_argument(12, 16, dim);
  }

  Value global(Dimension dim) {
    const Value start = out_.resize(block(dim), 64), size = out_.resize(threads(dim), 64);
    const Value first = out_.apply(mul, start, size);
    return out_.apply(add, first, out_.resize(thread(dim), 64));
  }
  Value thread_in_block() {
    Value number = thread(Dimension::z);
    for (const Dimension dim : {Dimension::y, Dimension::x}) {
      number = out_.apply(mul, number, threads(dim));
      number = out_.apply(add, number, thread(dim));
    }
    return number;
  }
  Value threads_in_block() {
    Value count = out_.i32(1);
    for (const Dimension dim : {Dimension::x, Dimension::y, Dimension::z}) {
      count = out_.apply(mul, count, threads(dim));
    }
    return count;
  }

  Emitter& out_;
  bool is_nvidia_;
  DenseI32ArrayAttr block_size_;
};

/// A use, at the builder's place, of a new buffer in workgroup memory.
Value shared_buffer(OpBuilder& builder, SymbolTable& symbols, Value replaced, StringRef name,
                    MemRefType type, IntegerAttr alignment) {
  builder.getContext()->loadDialect<memref::MemRefDialect>();
  OpBuilder detached(builder.getContext());
  // A buffer with no size is the launch's dynamic shared memory, which is external.
  const bool is_dynamic = type.getNumElements() == 0;
  auto global = memref::GlobalOp::create(
      detached, replaced.getLoc(), name, builder.getStringAttr(is_dynamic ? "public" : "private"),
      type, is_dynamic ? Attribute() : builder.getUnitAttr(), /*constant=*/false, alignment);
  return memref::GetGlobalOp::create(
      builder, replaced.getLoc(), type,
      symbols.insert(global, symbols.getOp()->getRegion(0).front().begin()));
}

void replace_attributions(gpu::GPUFuncOp function, SymbolTable& symbols) {
  Block& entry = function.front();
  OpBuilder builder = OpBuilder::atBlockBegin(&entry);
  const unsigned first = function.getNumArguments(),
                 shared = function.getNumWorkgroupAttributions();
  for (auto [i, buffer] : llvm::enumerate(entry.getArguments().drop_front(first))) {
    const auto type = cast<MemRefType>(buffer.getType());
    if (!type.hasStaticShape() || type.getNumElements() == 0 || !type.getLayout().isIdentity()) {
      fail(place_of(buffer.getLoc()), "a function's own buffer needs a static shape and no layout");
    }
    function.getContext()->loadDialect<memref::MemRefDialect>();
    const auto alignment = dyn_cast_or_null<IntegerAttr>(
        i < shared ? function.getWorkgroupAttributionAttr(i, "llvm.align")
                   : function.getPrivateAttributionAttr(i - shared, "llvm.align"));
    buffer.replaceAllUsesWith(
        i < shared
            ? shared_buffer(builder, symbols, buffer,
                            formatted("{}_shared_{}", function.getName().str(), i), type, alignment)
            : memref::AllocaOp::create(builder, buffer.getLoc(), type, alignment).getResult());
  }
  entry.eraseArguments(first, entry.getNumArguments() - first);
}

func::FuncOp to_plain_function(gpu::GPUFuncOp function) {
  OpBuilder builder(function);
  auto plain = func::FuncOp::create(builder, function.getLoc(), function.getName(),
                                    function.getFunctionType());
  plain->setDialectAttrs(function->getDialectAttrs());
  if (const auto size = function.getKnownBlockSizeAttr())
    plain->setAttr("gpu.known_block_size", size);
  if (const ArrayAttr attributes = function.getArgAttrsAttr()) plain.setArgAttrsAttr(attributes);
  plain.getBody().takeBody(function.getBody());
  function.erase();
  return plain;
}

void lower_body(Operation* function, const Target& target) {
  Emitter out(function, target);
  Launch launch(out, function);
  IRRewriter rewriter(function->getContext());
  for (Operation* op : ops_in(function, [](Operation* one) {
         return isa_and_present<gpu::GPUDialect>(one->getDialect());
       })) {
    out.move_before(op);
    rewriter.setInsertionPoint(op);
    if (const Value number = launch.read(op)) {
      rewriter.replaceOp(op, out.as(out.resize(number, 64), rewriter.getIndexType()));
    } else if (isa<gpu::ReturnOp>(op)) {
      rewriter.replaceOpWithNewOp<func::ReturnOp>(op, op->getOperands());
    } else if (isa<gpu::BarrierOp>(op)) {
      out.synchronize(Scope::block);
      op->erase();
    }
  }
}

}  // namespace

void lower_gpu_basics(Operation* module, const Target& target) {
  module->getContext()->loadDialect<func::FuncDialect>();
  for (Operation* function : functions_in(module)) {
    if (auto own = dyn_cast<gpu::GPUFuncOp>(function)) function = to_plain_function(own);
    if (!function->getRegion(0).empty()) lower_body(function, target);
  }
}

void place_buffers(Operation* module) {
  SymbolTable symbols(module);
  for (Operation* op : ops_in<gpu::GPUFuncOp, gpu::DynamicSharedMemoryOp>(module)) {
    if (auto dynamic = dyn_cast<gpu::DynamicSharedMemoryOp>(op)) {
      IRRewriter rewriter(op);
      const MemRefType type = dynamic.getType();
      const Value buffer =
          shared_buffer(rewriter, symbols, dynamic, "dynamic_shared", type.clone({0}), {});
      rewriter.replaceOpWithNewOp<memref::CastOp>(op, type, buffer);
    } else {
      replace_attributions(cast<gpu::GPUFuncOp>(op), symbols);
    }
  }
  for (auto global : module->getRegion(0).getOps<memref::GlobalOp>()) {
    if (global.isExternal() && global.getType().getNumElements() > 0) continue;
    global.setAlignment(std::max<uint64_t>(global.getAlignment().value_or(0), buffer_alignment));
  }
}

}  // namespace warpmat::tile
