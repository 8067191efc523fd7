#include "tile/convert/vendors.h"

#include <mlir/Conversion/AMDGPUToROCDL/AMDGPUToROCDL.h>
#include <mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h>
#include <mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h>
#include <mlir/Conversion/LLVMCommon/TypeConverter.h>
#include <mlir/Conversion/NVGPUToNVVM/NVGPUToNVVM.h>
#include <mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h>
#include <mlir/Dialect/AMDGPU/Utils/Chipset.h>
#include <mlir/Dialect/LLVMIR/NVVMDialect.h>
#include <mlir/Dialect/NVGPU/IR/NVGPUDialect.h>
#include <mlir/IR/TypeUtilities.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h>

// The dialect's class alone, which is much less to compile than its ops.
#include <mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h.inc>

#include "catalog/catalog.h"
#include "catalog/query.h"
#include "support/error.h"
#include "tile/convert/stages.h"
#include "tile/dialect/dialect.h"
#include "tile/emit/fragment.h"

namespace warpmat::tile {

using namespace mlir;

namespace {

/// The types of nvgpu, as its patterns expect them.
void add_nvgpu_types(LLVMTypeConverter& types) {
  MLIRContext* context = &types.getContext();
  types.addConversion([=](nvgpu::DeviceAsyncTokenType) { return IntegerType::get(context, 32); });
  types.addConversion([=](nvgpu::MBarrierTokenType) { return IntegerType::get(context, 64); });
  types.addConversion(
      [=](nvgpu::TensorMapDescriptorType) { return LLVM::LLVMPointerType::get(context); });
  types.addConversion([=, &types](nvgpu::MBarrierGroupType group) {
    return types.convertType(nvgpu::getMBarrierMemrefType(context, group));
  });
  types.addConversion(
      [=](nvgpu::WarpgroupMatrixDescriptorType) { return IntegerType::get(context, 64); });
  // Each 64 rows are the registers of one wgmma, spread over the 128 threads of a warpgroup.
  types.addConversion([](nvgpu::WarpgroupAccumulatorType sums) {
    const VectorType whole = sums.getFragmented();
    const int registers = 64 * whole.getDimSize(1) * whole.getElementTypeBitWidth() / (128 * 32);
    return Types::structure(Types::structure(whole.getElementType(), registers),
                            llvm::divideCeil(whole.getDimSize(0), 64));
  });
}

void describe_kernel(LLVM::LLVMFuncOp kernel, const Target& target) {
  const bool is_nvidia = vendor_of(target.chip) == Vendor::nvidia;
  kernel.setCConv(is_nvidia ? LLVM::CConv::PTX_Kernel : LLVM::CConv::AMDGPU_KERNEL);
  const auto size = kernel->getAttrOfType<DenseI32ArrayAttr>("gpu.known_block_size");
  for (const StringRef name : {"gpu.kernel", "gpu.known_block_size", "gpu.known_grid_size"}) {
    kernel->removeAttr(name);
  }
  if (!is_nvidia) kernel->removeAttr("nvvm.kernel");
  if (!size) return;
  Builder attributes(kernel.getContext());
  const int64_t threads = int64_t{size[0]} * size[1] * size[2];
  if (threads < 1 || threads > 1024) {
    fail(place_of(kernel.getLoc()), "a block has 1 to 1024 threads, not {}", threads);
  }
  SmallVector<Attribute> passed;
  if (const ArrayAttr given = kernel.getPassthroughAttr()) llvm::append_range(passed, given);
  passed.push_back(is_nvidia
                       ? attributes.getStrArrayAttr(
                             {"nvvm.reqntid", formatted("{},{},{}", size[0], size[1], size[2])})
                       : attributes.getStrArrayAttr(
                             {"amdgpu-flat-work-group-size", formatted("{0},{0}", threads)}));
  kernel.setPassthroughAttr(attributes.getArrayAttr(passed));
  if (!is_nvidia) kernel.setReqdWorkGroupSizeAttr(size);
}

/// AMD's stack is an address space of its own.
void move_to_stack(LLVM::AllocaOp buffer) {
  const LLVM::LLVMPointerType generic = buffer.getType();
  if (generic.getAddressSpace() != static_cast<unsigned>(Space::generic)) return;
  OpBuilder builder(buffer->getNextNode());
  auto cast = LLVM::AddrSpaceCastOp::create(builder, buffer.getLoc(), generic, buffer);
  buffer.getResult().replaceAllUsesExcept(cast, cast);
  buffer->getResult(0).setType(Types(buffer.getContext()).pointer(Space::local));
}

bool is_amd_product(Operation* op) {
  return one_of(op->getName().getStringRef(), "amdgpu.mfma", "amdgpu.wmma");
}

/// MLIR would refuse it too, but without naming the chips that have it.
void check_amd_product(Operation* op, const Target& target) {
  const auto format = [&](int operand) {
    const Elem own = format_of(getElementTypeOrSelf(op->getOperand(operand))).value_or(Elem::pred);
    return operand < 2 && op->hasAttr("reducePrecision") ? Elem::tf32 : own;
  };
  const auto size = [&](StringRef name) -> int {
    return op->getAttrOfType<IntegerAttr>(name).getInt();
  };
  const catalog::Filter filter{.family = op->getName().stripDialect(),
                               .product = catalog::ProductTypes{format(0), format(1), format(2)},
                               .shape = {size("m"), size("n"), size("k")}};
  std::vector<const catalog::Form*> forms = catalog::select(filter);
  std::erase_if(forms, [](const catalog::Form* form) { return form->vendor() != Vendor::amd; });
  const auto runs = [&](const catalog::Form* form) { return form->runs_on(target); };
  if (forms.empty() || llvm::any_of(forms, runs)) return;
  fail(place_of(op->getLoc()), "{}", catalog::why_none_runs(forms.back()->name, forms, target));
}

const catalog::Form& form_of(nvgpu::MmaSyncOp op, const Target& target) {
  const auto format = [&](Value matrix) {
    const Elem own = format_of(getElementTypeOrSelf(matrix)).value_or(Elem::pred);
    return own == Elem::f32 && matrix != op.getMatrixC() && op.getTf32Enabled() ? Elem::tf32 : own;
  };
  const auto [m, n, k] = op.getMmaShapeAsArray();
  const catalog::Shape shape{static_cast<int>(m), static_cast<int>(n), static_cast<int>(k)};
  const catalog::ProductTypes types{format(op.getMatrixA()), format(op.getMatrixB()),
                                    format(op.getMatrixC())};
  std::vector<const catalog::Form*> forms =
      catalog::select({.family = "mma", .product = types, .shape = shape});
  // As in MLIR's own lowering, integers saturate.
  std::erase_if(forms, [&](const catalog::Form* form) {
    return form->shape != shape || form->intrinsics.empty() || form->arithmetic.sparse ||
           form->arithmetic.scale_block > 0 || form->arithmetic.satfinite != is_int(types.a);
  });
  const Location where = place_of(op.getLoc());
  if (forms.empty()) {
    fail(where, "no mma.sync of the shape {} multiplies {} by {} into {}{}", shape, types.a,
         types.b, types.d, types.a == Elem::f32 ? "; f32 needs the attribute tf32Enabled" : "");
  }
  if (!forms.front()->runs_on(target))
    fail(where, "{}", catalog::why_none_runs(forms.front()->name, forms, target));
  return *forms.front();
}

/// Each row of an operand of nvgpu.mma.sync is one register, or two for the sums.
void lower_product(nvgpu::MmaSyncOp op, const Target& target, const LLVMTypeConverter& types) {
  const catalog::Form& form = form_of(op, target);
  Emitter out(op->getParentOfType<FunctionOpInterface>(), target);
  out.move_before(op);
  const auto rows_of = [&](Value matrix) {
    const auto type = cast<LLVM::LLVMArrayType>(types.convertType(matrix.getType()));
    return out.split(out.as(matrix, type), type.getNumElements(), type.getElementType());
  };
  const Values a = rows_of(op.getMatrixA()), b = rows_of(op.getMatrixB()),
               c = rows_of(op.getMatrixC());
  const Values d = execute(out, form, {{"a", a}, {"b", b}, {"c", c}}, c.front().getType());
  op.replaceAllUsesWith(out.as(out.build(types.convertType(op.getType()), d), op.getType()));
  op.erase();
}

}  // namespace

void register_vendor_dialects(DialectRegistry& registry) {
  registry.insert<amdgpu::AMDGPUDialect, nvgpu::NVGPUDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  registerROCDLDialectTranslation(registry);
  register_tile_translation(registry);
}

bool is_pointer(Type type) { return isa<LLVM::LLVMPointerType>(type); }

void add_address_spaces(LLVMTypeConverter& converter, const Target& target) {
  // NVIDIA's stack is reached through generic pointers.
  const Space stack = vendor_of(target.chip) == Vendor::nvidia ? Space::generic : Space::local;
  converter.addTypeAttributeConversion([=](BaseMemRefType, gpu::AddressSpaceAttr named) {
    const Space space = space_of(named);
    return Builder(named.getContext())
        .getI64IntegerAttr(static_cast<int>(space == Space::local ? stack : space));
  });
}

void add_vendor_patterns(const llvm::StringSet<>& names, const Target& target,
                         LLVMTypeConverter& types, RewritePatternSet& patterns,
                         ConversionTarget& legal) {
  if (llvm::none_of(std::array{"gpu", "cf.assert", "nvvm", "nvgpu", "rocdl", "amdgpu"},
                    [&](StringRef name) { return names.contains(name); })) {
    return;
  }
  RewritePatternSet for_gpu(&types.getContext());
  if (vendor_of(target.chip) == Vendor::nvidia) {
    types.getContext().loadDialect<NVVM::NVVMDialect>();
    legal.addDynamicallyLegalDialect<NVVM::NVVMDialect>([](Operation* op) {
      auto assembly = dyn_cast<NVVM::BasicPtxBuilderInterface>(op);
      return !assembly || assembly.hasIntrinsic();
    });
    populateNVVMToLLVMConversionPatterns(patterns);
    add_nvgpu_types(types);
    populateNVGPUToNVVMConversionPatterns(types, patterns);
    populateGpuToNVVMConversionPatterns(types, for_gpu);
  } else {
    const amdgpu::Chipset chipset = *amdgpu::Chipset::parse(name_of(target.chip));
    types.getContext().getOrLoadDialect("rocdl");
    legal.addLegalDialect("rocdl");
    populateAMDGPUToROCDLConversionPatterns(types, patterns, chipset);
    populateGpuToROCDLConversionPatterns(types, for_gpu, gpu::amd::Runtime::Unknown, chipset);
  }
  // The others would turn arithmetic into calls of the vendor's device library.
  for (std::unique_ptr<RewritePattern>& pattern : for_gpu.getNativePatterns()) {
    const std::optional<OperationName> root = pattern->getRootKind();
    if (root && one_of(root->getDialectNamespace(), "gpu", "cf")) patterns.add(std::move(pattern));
  }
}

void lower_vendor_products(Operation* module, const Target& target) {
  if (module->getContext()->getLoadedDialect("amdgpu") != nullptr) {
    for (Operation* op : ops_in(module, is_amd_product)) check_amd_product(op, target);
  }
  for (Operation* op : ops_in<nvgpu::MmaSyncOp>(module)) {
    lower_product(cast<nvgpu::MmaSyncOp>(op), target, LLVMTypeConverter(op->getContext()));
  }
}

void adapt_to_target(Operation* module, const Target& target) {
  for (auto function : module->getRegion(0).getOps<LLVM::LLVMFuncOp>()) {
    if (is_kernel(function)) describe_kernel(function, target);
  }
  if (vendor_of(target.chip) != Vendor::amd) return;
  for (Operation* op : ops_in<LLVM::AllocaOp>(module)) move_to_stack(cast<LLVM::AllocaOp>(op));
}

}  // namespace warpmat::tile
