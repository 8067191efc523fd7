// Sends each intrinsic to what translates it. Those that are only shorthand have been expanded.
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "ptx/instructions.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

Parts swap_bytes(Translator& t, const CallBase& call) {
  const Shape& shape = t.shape(call.getType());
  const uint32_t lane_bytes = call.getType()->getScalarSizeInBits() / 8;
  SmallVector<Field> bytes;
  for (uint32_t i = 0; i < shape.bytes; ++i) bytes.push_back({8 * i, 8});
  const std::span<Operand> swapped =
      t.keep(t.regrouped(t.parts(call.getArgOperand(0)), shape.parts, bytes));
  for (auto lane = swapped.begin(); lane != swapped.end(); lane += lane_bytes)
    std::reverse(lane, lane + lane_bytes);
  return t.regrouped(swapped, bytes, shape.parts);
}

Parts read_counter(Translator& t, std::string_view counter) {
  const Operand value = t.code.fresh(64);
  t.code << Opcode{"mov.u64"} << value << ", " << counter << ";\n";
  return t.keep(value);
}

Parts save_or_restore_stack(Translator& t, const CallBase& call) {
  t.require("saving the stack", since(Chip::sm_70, ptx_isa(7, 3)));
  const int bits = t.pointer_bits(Space::local);
  if (call.getIntrinsicID() == Intrinsic::stackrestore) {
    const Value* saved = call.getArgOperand(0);
    t.code.emit({"stackrestore", int_type(bits)},
                {t.code.in_register(convert_space(t, t.scalar(saved), t.space_of(saved->getType()),
                                                  Space::local))});
    return {};
  }
  const Operand top = t.code.fresh(bits);
  t.code.emit({"stacksave", int_type(bits)}, {top});
  return t.keep(convert_space(t, top, Space::local, t.space_of(call.getType())));
}

void start_variadic(Translator& t, const CallBase& call) {
  if (!t.function->isVarArg()) t.fail("va_start is for variadic functions");
  write(t, {&t.variadic_arguments, 1}, t.shape(Type::getInt64Ty(call.getContext())),
        writable_address(t, call.getArgOperand(0)), Align(8));
}

Parts texture_handle(Translator& t, const CallBase& call) {
  const Operand variable = t.scalar(call.getArgOperand(call.arg_size() - 1));
  if (variable.kind != Operand::Kind::symbol)
    t.fail("only a variable has a texture or surface handle");
  return t.keep(t.code.in_register(within_space(variable)));
}

/// `isspacep` of a pointer whose space is known.
std::optional<bool> known_membership(Translator& t, const CallBase& call, Space asked) {
  const Space known = t.scalar(call.getArgOperand(0)).space;
  if (!one_of(known, Space::global, Space::shared, Space::local, Space::constant))
    return std::nullopt;
  return known == asked;
}

Parts from_catalogue(Translator& t, const CallBase& call) {
  const Function& callee = *call.getCalledFunction();
  const Declared& declared = t.unit.declared(callee);
  if (!declared.rows.empty()) return matrix_intrinsic(t, call, declared.rows);
  if (declared.other) return nvvm_intrinsic(t, call, *declared.other);
  const std::string_view name = callee.getName();
  if (callee.getIntrinsicID() == Intrinsic::not_intrinsic) t.fail(explain_unknown_intrinsic(name));
  if (name.starts_with("llvm.matrix."))
    t.fail("PTX has nothing for {}; run opt's pass lower-matrix-intrinsics first", name);
  const bool is_math = call.getType()->isFPOrFPVectorTy() && !callee.isTargetIntrinsic();
  t.fail("PTX has nothing for {}{}", name, is_math ? "; call libdevice's __nv_ function" : "");
}

Parts is_in_space(Translator& t, const CallBase& call, Space asked) {
  const std::optional<bool> known = known_membership(t, call, asked);
  return known ? t.keep(constant(1, *known)) : from_catalogue(t, call);
}

}  // namespace

Parts call_intrinsic(Translator& t, const CallBase& call) {
  switch (call.getIntrinsicID()) {
    case Intrinsic::abs:
    case Intrinsic::smin:
    case Intrinsic::smax:
    case Intrinsic::umin:
    case Intrinsic::umax:
    case Intrinsic::ctpop:
    case Intrinsic::ctlz:
    case Intrinsic::cttz:
    case Intrinsic::bitreverse:
    case Intrinsic::fshl:
    case Intrinsic::fshr: return integer_intrinsic(t, call);
    case Intrinsic::bswap: return swap_bytes(t, call);

    case Intrinsic::fabs:
    case Intrinsic::copysign:
    case Intrinsic::canonicalize:
    case Intrinsic::fma:
    case Intrinsic::fmuladd:
    case Intrinsic::sqrt:
    case Intrinsic::nvvm_sqrt_f:
    case Intrinsic::minnum:
    case Intrinsic::maxnum:
    case Intrinsic::minimum:
    case Intrinsic::maximum:
    case Intrinsic::minimumnum:
    case Intrinsic::maximumnum:
    case Intrinsic::floor:
    case Intrinsic::ceil:
    case Intrinsic::trunc:
    case Intrinsic::rint:
    case Intrinsic::nearbyint:
    case Intrinsic::roundeven:
    case Intrinsic::sin:
    case Intrinsic::cos:
    case Intrinsic::tanh:
    case Intrinsic::exp2:
    case Intrinsic::log2: return float_intrinsic(t, call);

    case Intrinsic::expect:
    case Intrinsic::expect_with_probability:
    case Intrinsic::annotation:
    case Intrinsic::ptr_annotation:
    case Intrinsic::launder_invariant_group:
    case Intrinsic::strip_invariant_group:
    case Intrinsic::threadlocal_address:
    case Intrinsic::arithmetic_fence: return t.parts(call.getArgOperand(0));

    case Intrinsic::assume:
    case Intrinsic::donothing:
    case Intrinsic::sideeffect:
    case Intrinsic::fake_use:
    case Intrinsic::prefetch:
    case Intrinsic::pseudoprobe:
    case Intrinsic::var_annotation:
    case Intrinsic::codeview_annotation:
    case Intrinsic::lifetime_start:
    case Intrinsic::lifetime_end:
    case Intrinsic::invariant_end:
    case Intrinsic::vaend:
    case Intrinsic::experimental_noalias_scope_decl:
    case Intrinsic::experimental_convergence_entry:
    case Intrinsic::experimental_convergence_anchor:
    case Intrinsic::experimental_convergence_loop:
    case Intrinsic::nvvm_compiler_error:
    case Intrinsic::nvvm_compiler_warn: return {};
    case Intrinsic::invariant_start: return t.keep(undefined(64));
    case Intrinsic::get_dynamic_area_offset:
    case Intrinsic::frameaddress:
    case Intrinsic::returnaddress: return t.parts(Constant::getNullValue(call.getType()));
    case Intrinsic::allow_runtime_check:
    case Intrinsic::allow_ubsan_check:
    case Intrinsic::experimental_widenable_condition: return t.keep(constant(1, 1));
    case Intrinsic::get_rounding: return t.keep(constant(32, 1));  // to nearest

    case Intrinsic::trap:
    case Intrinsic::ubsantrap: t.code << "\ttrap;\n\texit;\n"; return {};
    case Intrinsic::debugtrap: t.code << "\tbrkpt;\n"; return {};
    case Intrinsic::readcyclecounter: return read_counter(t, "%clock64");
    case Intrinsic::readsteadycounter: return read_counter(t, "%globaltimer");
    case Intrinsic::stacksave:
    case Intrinsic::stackrestore: return save_or_restore_stack(t, call);
    case Intrinsic::vastart: start_variadic(t, call); return {};

    case Intrinsic::nvvm_isspacep_global: return is_in_space(t, call, Space::global);
    case Intrinsic::nvvm_isspacep_shared: return is_in_space(t, call, Space::shared);
    case Intrinsic::nvvm_isspacep_local: return is_in_space(t, call, Space::local);
    case Intrinsic::nvvm_isspacep_const: return is_in_space(t, call, Space::constant);
    case Intrinsic::nvvm_ldu_global_f:
    case Intrinsic::nvvm_ldu_global_i:
    case Intrinsic::nvvm_ldu_global_p: return uniform_load(t, call);
    case Intrinsic::nvvm_texsurf_handle:
    case Intrinsic::nvvm_texsurf_handle_internal: return texture_handle(t, call);
    case Intrinsic::nvvm_internal_addrspace_wrap:
      return t.keep(convert_space(t, t.scalar(call.getArgOperand(0)),
                                  t.space_of(call.getArgOperand(0)->getType()),
                                  t.space_of(call.getType())));
    default: return from_catalogue(t, call);
  }
}

}  // namespace warpmat::ptx
