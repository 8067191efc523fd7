// Atomic accesses, with their ordering and scope. Those that PTX lacks have become loops by now.
#include "ptx/instructions.h"
#include "ptx/real.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

std::string_view scope_of(Translator& t, SyncScope::ID id) {
  if (id == SyncScope::System) return ".sys";
  const StringRef name = t.function->getContext().getSyncScopeName(id).value_or("");
  if (name == "device") return ".gpu";
  if (name == "block" || id == SyncScope::SingleThread) return ".cta";
  if (name != "cluster")
    t.fail("PTX has no scope '{}'; it has block, cluster, device and the default", name.str());
  t.require("the cluster scope", since(Chip::sm_90));
  return ".cluster";
}

/// The qualifiers of an access. One that is sequentially consistent gets a fence first, which
/// also releases, and is then ordered as `after_fence` says.
std::string begin_access(Translator& t, AtomicOrdering ordering, SyncScope::ID id, Space space,
                         std::string_view after_fence) {
  std::string_view scope = scope_of(t, id);
  // No thread outside the block, or its cluster, can reach shared memory.
  if (one_of(space, Space::shared, Space::cluster) && scope != ".cta")
    scope = t.unit.sm >= 90 ? ".cluster" : ".cta";
  switch (ordering) {
    case AtomicOrdering::Acquire: return formatted(".acquire{}", scope);
    case AtomicOrdering::Release: return formatted(".release{}", scope);
    case AtomicOrdering::AcquireRelease: return formatted(".acq_rel{}", scope);
    case AtomicOrdering::SequentiallyConsistent:
      t.code.emit({"fence.sc", scope});
      return formatted("{}{}", after_fence, scope);
    default: return formatted(".relaxed{}", scope);
  }
}

template <class Access>
const Shape& atomic_shape(Translator& t, const Access& access, Type* type) {
  const Shape& shape = t.shape(type);
  if (shape.bytes > 16 || access.getAlign() < shape.bytes) {
    t.fail("an atomic access has at most 16 bytes, and is aligned to its size");
  }
  if (shape.bytes == 16)
    t.require("an atomic access of 128 bits", since(Chip::sm_90, ptx_isa(8, 4)));
  return shape;
}

/// A value as the one register that an atomic instruction takes, and back.
Operand one_register(Translator& t, const Value* value) {
  const Shape& shape = t.shape(value->getType());
  return t.code.plain(to_register(t.code, t.parts(value), shape.parts, 8 * shape.bytes));
}

template <class Access>
std::string manner_of(Translator& t, const Access& access, Space space,
                      std::string_view after_fence) {
  if (!is_observable(space)) return "";
  const bool is_device_register = access.isVolatile() &&
                                  access.getOrdering() == AtomicOrdering::Monotonic &&
                                  space == Space::global;
  if (is_device_register && t.unit.use(since(Chip::sm_70, ptx_isa(8, 2))))
    return ".mmio.relaxed.sys";
  return begin_access(t, access.getOrdering(), access.getSyncScopeID(), space, after_fence);
}

Address shared_address(Translator& t, const Value* pointer) {
  const Address at = writable_address(t, pointer);
  if (at.space == Space::local) t.fail("PTX has no atomic instructions for local memory");
  return at;
}

}  // namespace

Parts atomic_load(Translator& t, const LoadInst& access) {
  const Shape& shape = atomic_shape(t, access, access.getType());
  Address from = address(t, access.getPointerOperand());
  if (from.space == Space::tensor) t.fail("only tcgen05.ld and tcgen05.st reach tensor memory");
  const std::string manner = manner_of(t, access, from.space, ".acquire");
  if (manner.empty()) return read(t, shape, from, access.getAlign());
  const Operand value = t.code.fresh(8 * shape.bytes);
  t.code << Opcode{"ld", manner, qualifier(from.space),
                   shape.bytes == 1 ? ".u8" : bit_type(value.bits)}
         << value << ", " << from << ";\n";
  return t.from_register(value, shape);
}

void atomic_store(Translator& t, const StoreInst& access) {
  const Shape& shape = atomic_shape(t, access, access.getValueOperand()->getType());
  const Address to = writable_address(t, access.getPointerOperand());
  const std::string manner = manner_of(t, access, to.space, ".release");
  if (manner.empty())
    return write(t, t.parts(access.getValueOperand()), shape, to, access.getAlign());
  const Operand value = one_register(t, access.getValueOperand());
  t.code << Opcode{"st", manner, qualifier(to.space),
                   shape.bytes == 1 ? ".u8" : bit_type(value.bits)}
         << to << ", " << value << ";\n";
}

Parts atomic_update(Translator& t, const AtomicRMWInst& update) {
  const Shape& shape = atomic_shape(t, update, update.getType());
  const Address at = shared_address(t, update.getPointerOperand());
  Operand value = one_register(t, update.getValOperand());
  const int bits = value.bits;
  std::string_view name, type = int_type(bits);
  switch (update.getOperation()) {
    case AtomicRMWInst::Xchg: name = ".exch", type = bit_type(bits); break;
    case AtomicRMWInst::And: name = ".and", type = bit_type(bits); break;
    case AtomicRMWInst::Or: name = ".or", type = bit_type(bits); break;
    case AtomicRMWInst::Xor: name = ".xor", type = bit_type(bits); break;
    case AtomicRMWInst::Max: name = ".max", type = int_type(bits, true); break;
    case AtomicRMWInst::Min: name = ".min", type = int_type(bits, true); break;
    case AtomicRMWInst::UMax: name = ".max"; break;
    case AtomicRMWInst::UMin: name = ".min"; break;
    case AtomicRMWInst::UIncWrap: name = ".inc"; break;
    case AtomicRMWInst::UDecWrap: name = ".dec"; break;
    case AtomicRMWInst::Sub:
      value = t.code.make(bits, {"neg", int_type(bits, true)}, {value});
      [[fallthrough]];
    case AtomicRMWInst::Add: name = ".add"; break;
    default: {
      const Elem format = format_of(t, update.getType());
      if (format == Elem::f16)
        t.require("an atomic addition of half", since(Chip::sm_70, ptx_isa(6, 3)));
      name = warpmat::bits(format) == 16 ? ".add.noftz" : ".add";
      type = float_type(format, update.getType()->isVectorTy());
      value = real(t.code, value, format);
    }
  }
  const std::string manner =
      t.unit.options.relaxed_updates
          ? ""
          : begin_access(t, update.getOrdering(), update.getSyncScopeID(), at.space, ".acquire");
  const Operand old = t.code.fresh(bits);
  t.code << Opcode{"atom", manner, qualifier(at.space), name, type} << old << ", " << at << ", "
         << value << ";\n";
  return t.from_register(old, shape);
}

Parts compare_and_swap(Translator& t, const AtomicCmpXchgInst& exchange) {
  const Shape& shape = atomic_shape(t, exchange, exchange.getCompareOperand()->getType());
  const Address at = shared_address(t, exchange.getPointerOperand());
  const std::array values{one_register(t, exchange.getCompareOperand()),
                          one_register(t, exchange.getNewValOperand())};
  const std::string manner = begin_access(t, exchange.getMergedOrdering(),
                                          exchange.getSyncScopeID(), at.space, ".acquire");
  const Operand old = t.code.fresh(8 * shape.bytes);
  t.code << Opcode{"atom", manner, qualifier(at.space), ".cas", bit_type(old.bits)} << old << ", "
         << at << ", " << List{values} << ";\n";
  const Parts found = t.from_register(old, shape);
  const Operand matched =
      compare(t.code, CmpInst::ICMP_EQ, found, t.parts(exchange.getCompareOperand()));
  return t.each(found.size() + 1, [&](size_t i) { return i < found.size() ? found[i] : matched; });
}

void fence(Translator& t, const FenceInst& instruction) {
  const bool is_total = instruction.getOrdering() == AtomicOrdering::SequentiallyConsistent;
  t.code.emit({is_total ? "fence.sc" : "fence.acq_rel", scope_of(t, instruction.getSyncScopeID())});
}

}  // namespace warpmat::ptx
