// Loads and stores, in pieces as wide as their alignment allows.
#include "ptx/instructions.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

/// What one instruction moves: `count` registers of `bits` each.
struct Piece {
  uint32_t offset;
  int count, bits;

  uint32_t bytes() const { return count * bits / 8; }
  Field field(int index) const { return {8 * offset + index * bits, static_cast<uint8_t>(bits)}; }
  std::string_view vector() const {
    return count == 1 ? "" : count == 2 ? ".v2" : count == 4 ? ".v4" : ".v8";
  }
  std::string_view type() const { return bits == 8 ? ".u8" : bit_type(bits); }
};

SmallVector<Piece, 4> pieces_of(const Shape& shape, Align alignment, uint64_t widest) {
  SmallVector<Piece, 4> pieces;
  const Field* word = shape.words.data();
  const Field* end = word + shape.words.size();
  for (uint32_t offset = 0; offset < shape.bytes;) {
    while (word != end && word->end() <= 8 * offset) ++word;
    if (word == end) break;
    offset = std::max(offset, word->offset / 8);  // padding need not move
    const int bytes = std::min({widest, commonAlignment(alignment, offset).value(),
                                bit_floor<uint64_t>(shape.bytes - offset)});
    const int bits = std::min(8 * bytes, word->bits > 32 ? 64 : 32);
    pieces.push_back({offset, 8 * bytes / bits, bits});
    offset += bytes;
  }
  return pieces;
}

uint64_t widest_access(Translator& t, const Shape& shape, Space space, Align alignment) {
  constexpr Availability wide = since(Chip::sm_100, ptx_isa(8, 8));
  const bool is_wide = shape.bytes >= 32 && alignment >= 32 && space == Space::global &&
                       wide.has(t.unit.target.chip) &&
                       t.unit.version() >= wide.first_ptx(t.unit.target.chip);
  return is_wide ? 32 : 16;
}

bool is_invariant(const Instruction* load) {
  return load->hasMetadata(LLVMContext::MD_invariant_load);
}

Address displaced(Address address, int64_t offset) {
  address.base.value += offset;
  return address;
}

Address ordinary_address(Translator& t, const Value* pointer) {
  const Address result = address(t, pointer);
  if (result.space == Space::tensor) t.fail("only tcgen05.ld and tcgen05.st reach tensor memory");
  return result;
}

/// The members of a run as one value.
Shape shape_of(Translator& t, const Run& run) {
  Shape whole;
  for (const Instruction* member : run.members)
    append_member(whole, t.shape(getLoadStoreType(member)), 8 * whole.bytes);
  return whole;
}

/// Defines the values of all the loads.
void read_run(Translator& t, const Run& run, Address leader) {
  leader.base.read_only |= all_of(run.members, is_invariant);
  Parts rest =
      read(t, shape_of(t, run), displaced(leader, -int64_t{run.leader_offset}), Align(run.bytes));
  for (const Instruction* member : run.members) {
    const size_t count = t.shape(member->getType()).parts.size();
    t.define(*member, rest.first(count));
    rest = rest.subspan(count);
  }
}

void write_run(Translator& t, const Run& run, Address leader) {
  Operands whole;
  for (const Instruction* member : run.members) append_range(whole, t.parts(member->getOperand(0)));
  write(t, whole, shape_of(t, run), displaced(leader, -int64_t{run.leader_offset}),
        Align(run.bytes));
}

}  // namespace

Parts read(Translator& t, const Shape& shape, Address from, Align alignment,
           std::string_view opcode) {
  const std::string_view cache =
      opcode == "ld" && from.space == Space::global && from.base.read_only ? ".nc" : "";
  Operands registers;
  SmallVector<Field, 8> fields;
  for (const Piece& piece :
       pieces_of(shape, alignment, widest_access(t, shape, from.space, alignment))) {
    for (int i = 0; i < piece.count; ++i) {
      registers.push_back(t.code.fresh(piece.bits));
      registers.back().zero_above = true;
      fields.push_back(piece.field(i));
    }
    t.code << Opcode{opcode, qualifier(from.space), cache, piece.vector(), piece.type()}
           << List{Parts(registers).last(piece.count), piece.count > 1} << ", "
           << displaced(from, piece.offset) << ";\n";
  }
  return t.regrouped(registers, fields, shape.parts);
}

void write(Translator& t, Parts value, const Shape& shape, Address to, Align alignment,
           std::string_view opcode) {
  for (const Piece& piece :
       pieces_of(shape, alignment, widest_access(t, shape, to.space, alignment))) {
    Operands registers;
    for (int i = 0; i < piece.count; ++i) {
      registers.push_back(t.code.plain(gather(t.code, value, shape.parts, piece.field(i))));
    }
    t.code << Opcode{opcode, qualifier(to.space), piece.vector(), piece.type()}
           << displaced(to, piece.offset) << ", " << List{registers, piece.count > 1} << ";\n";
  }
}

Address writable_address(Translator& t, const Value* pointer) {
  const Address result = ordinary_address(t, pointer);
  if (!one_of(result.space, Space::constant, Space::param)) return result;
  // Such a store is undefined, but the path that holds it may never be taken.
  const Operand generic =
      convert_space(t, t.scalar(pointer), t.space_of(pointer->getType()), Space::generic);
  return address(t.code, t.code.plain(generic), Space::generic);
}

Parts load(Translator& t, const LoadInst& access) {
  if (access.isAtomic()) return atomic_load(t, access);
  Address from = ordinary_address(t, access.getPointerOperand());
  const Run* run = t.runs.of(access);
  if (run != nullptr && run->leader == &access) read_run(t, *run, from);
  from.base.read_only |= is_invariant(&access);
  const Parts value =
      run != nullptr
          ? t.parts(&access)
          : read(t, t.shape(access.getType()), from, access.getAlign(),
                 access.isVolatile() && is_observable(from.space) ? "ld.volatile" : "ld");
  // A pointer that the host put in a kernel's parameter is global.
  const bool is_from_host = from.space == Space::param && is_kernel(*t.function) &&
                            access.getType()->isPointerTy() &&
                            access.getType()->getPointerAddressSpace() == 0;
  return is_from_host ? t.keep(known_to_be_in(t, value[0], Space::global)) : value;
}

Parts uniform_load(Translator& t, const CallBase& call) {
  const Value* pointer = call.getArgOperand(0);
  // Like llc, this takes the value to be aligned unless a constant says otherwise.
  const auto* given = dyn_cast<ConstantInt>(call.getArgOperand(1));
  const Shape& shape = t.shape(call.getType());
  const Align alignment = given != nullptr && !given->isZero()
                              ? commonAlignment(Align(16), given->getZExtValue())
                              : std::min(Align(16), t.unit.layout.getABITypeAlign(call.getType()));
  const Operand global =
      convert_space(t, t.scalar(pointer), t.space_of(pointer->getType()), Space::global);
  return read(t, shape, address(t.code, global, Space::global), alignment, "ldu");
}

void store(Translator& t, const StoreInst& access) {
  if (access.isAtomic()) return atomic_store(t, access);
  const Value* value = access.getValueOperand();
  const Run* run = t.runs.of(access);
  if (run != nullptr && run->leader != &access) return;
  const Address to = writable_address(t, access.getPointerOperand());
  if (run != nullptr) return write_run(t, *run, to);
  write(t, t.parts(value), t.shape(value->getType()), to, access.getAlign(),
        access.isVolatile() && is_observable(to.space) ? "st.volatile" : "st");
}

}  // namespace warpmat::ptx
