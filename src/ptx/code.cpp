#include "ptx/code.h"

#include <charconv>
#include <utility>

#include "support/text.h"

namespace warpmat::ptx {
namespace {

constexpr std::string_view register_prefix[] = {"%p", "%rs", "%r", "%rd", "%rq"};
constexpr size_t longest_number = 24;

}  // namespace

void Code::clear() {
  size_ = labels_ = 0;
  registers_ = {};
  needed_.assign(256, 0);
  optional_.clear();
  symbols_.clear();
  exposes_parameter_ = false;
}

void Code::finish(std::string& out) {
  for (size_t kind = 0; kind < registers_.size(); ++kind) {
    if (registers_[kind] == 0) continue;
    out += formatted("\t.reg {} {}<{}>;\n", bit_type(width_of(static_cast<Reg>(kind))),
                     register_prefix[kind], registers_[kind] + 1);
  }
  out += '\n';

  // A register is written before it is read, so one sweep from the end finds all that is needed.
  for (size_t i = optional_.size(); i-- > 0;) {
    Optional& line = optional_[i];
    if (needed_[line.result] == 0) continue;
    for (const uint32_t id : line.reads) needed_[id] = 1;
    line.end = line.begin;
  }
  size_t copied = 0;
  for (const Optional& dead : optional_) {
    if (dead.begin == dead.end) continue;
    out.append(text_, copied, dead.begin - copied);
    copied = dead.end;
  }
  out.append(text_, copied, size_ - copied);
}

Operand Code::fresh(int bits) {
  const Reg reg = reg_for(bits);
  const Operand result{.number = ++registers_[static_cast<int>(reg)],
                       .bits = static_cast<uint8_t>(bits),
                       .kind = Operand::Kind::reg,
                       .reg = reg};
  if (result.id() >= needed_.size()) needed_.resize(2 * result.id());
  return result;
}

Operand Code::symbol(std::string_view name, int bits) {
  symbols_.push_back(name);
  return {.number = static_cast<uint32_t>(symbols_.size() - 1),
          .bits = static_cast<uint8_t>(bits),
          .kind = Operand::Kind::symbol};
}

Operand Code::make(int bits, Opcode opcode, Parts inputs) {
  std::array<Operand, 4> ready;
  size_t count = 0;
  for (const Operand& input : inputs) ready[count++] = plain(input);
  const Operand result = fresh(bits);
  print(opcode, result, {ready.data(), count});
  return result;
}

void Code::emit(Opcode opcode, Inputs operands) {
  std::array<Operand, 4> ready;
  size_t count = 0;
  for (const Operand& operand : operands) ready[count++] = plain(operand);
  *this << opcode << List{{ready.data(), count}} << ";\n";
}

void Code::copy_forward(Operand to, Operand from) {
  if (!from.is_constant()) from = plain(from);
  print({"mov", bit_type(to.bits)}, to, {&from, 1});
}

void Code::copy(Operand to, Operand from) {
  if (!from.is_constant()) from = plain(from);
  *this << Opcode{"mov", bit_type(to.bits)} << to << ", " << from << ";\n";
}

void Code::place(Label label) { *this << label << ":\n"; }

void Code::jump(Label label) { *this << "\tbra.uni " << label << ";\n"; }

void Code::jump_if(Operand condition, bool wanted, Label label) {
  condition = plain(condition);
  *this << (wanted ? "\t@" : "\t@!") << condition << " bra " << label << ";\n";
}

Code& Code::operator<<(int64_t number) {
  char* start = room(longest_number);
  size_ += std::to_chars(start, start + longest_number, number).ptr - start;
  return *this;
}

Code& Code::operator<<(Opcode opcode) {
  *this << "\t";
  for (const std::string_view piece : opcode) {
    if (!piece.empty()) *this << piece;
  }
  return *this << " ";
}

Code& Code::operator<<(Operand operand) {
  if (operand.is_register()) needed_[operand.id()] = 1;
  print(operand);
  return *this;
}

Code& Code::operator<<(const Address& address) {
  *this << "[" << address.base;
  if (!address.base.is_constant() && address.base.value != 0) *this << "+" << address.base.value;
  return *this << "]";
}

Code& Code::operator<<(List list) {
  if (list.in_braces) *this << "{";
  for (size_t i = 0; i < list.operands.size(); ++i) {
    if (i > 0) *this << ", ";
    *this << list.operands[i];
  }
  return list.in_braces ? *this << "}" : *this;
}

Code& Code::operator<<(Label label) { return *this << "$L__BB" << label.number; }

void Code::print(Operand operand) {
  switch (operand.kind) {
    case Operand::Kind::reg:
      *this << register_prefix[static_cast<int>(operand.reg)] << operand.number;
      break;
    case Operand::Kind::symbol: *this << symbols_[operand.number]; break;
    case Operand::Kind::float_constant:
      *this << (operand.bits == 32 ? "0f" : "0d");
      for (int shift = operand.bits - 4; shift >= 0; shift -= 4) {
        *this << std::string_view(&"0123456789ABCDEF"[operand.value >> shift & 15], 1);
      }
      break;
    default: *this << operand.value;
  }
}

void Code::print(Opcode opcode, Operand result, Parts inputs) {
  const size_t begin = size_;
  *this << opcode;
  print(result);
  for (const Operand& input : inputs) {
    *this << ", ";
    print(input);
  }
  mark_optional(begin, result, inputs);
}

/// Ends the instruction that starts at `begin`.
void Code::mark_optional(size_t begin, Operand result, Parts inputs) {
  *this << ";\n";
  Optional line{static_cast<uint32_t>(begin), static_cast<uint32_t>(size_), result.id(), {}};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].is_register()) line.reads[i] = inputs[i].id();
  }
  optional_.push_back(line);
}

Operand Code::in_register(Operand operand) {
  operand = plain(operand);
  return operand.is_register() ? operand
                               : make(operand.bits, {"mov", bit_type(operand.bits)}, {operand});
}

Operand Code::join(Operand low, Operand high) {
  const std::array halves{in_register(low), in_register(high)};
  const Operand whole = fresh(2 * low.bits);
  const size_t begin = size_;
  *this << Opcode{"mov", bit_type(whole.bits)};
  print(whole);
  *this << ", {";
  print(halves[0]);
  *this << ", ";
  print(halves[1]);
  *this << "}";
  mark_optional(begin, whole, halves);
  return whole;
}

Operand Code::high_half(Operand whole) {
  const Operand unused = fresh(whole.bits / 2), high = fresh(whole.bits / 2);
  const size_t begin = size_;
  *this << Opcode{"mov", bit_type(whole.bits)} << "{";
  print(unused);
  *this << ", ";
  print(high);
  *this << "}, ";
  print(whole);
  mark_optional(begin, high, {&whole, 1});
  return high;
}

Operand Code::materialise(Operand operand) {
  if (operand.space != Space::generic) return to_generic(operand);
  if (operand.is_undefined()) operand = constant(operand.bits, 0);
  if (operand.kind == Operand::Kind::float_constant) return operand;
  if (operand.is_constant()) {
    if (operand.bits > 1) return operand;
    const Operand predicate = fresh(1);
    copy_forward(predicate, operand);
    return predicate;
  }
  if (operand.is_slice()) return cut_out(operand);

  const Operand offset = constant(operand.bits, std::exchange(operand.value, 0));
  if (!operand.is_register()) {
    const Operand name = std::exchange(operand, fresh(operand.bits));
    print({"mov", int_type(operand.bits)}, operand, {&name, 1});
  }
  if (offset.value == 0) return operand;
  return make(operand.bits, {"add", int_type(operand.bits, true)}, {operand, offset});
}

Operand Code::cut_out(Operand slice) {
  const int from = width_of(slice.reg), to = register_bits(slice.bits);
  Operand result = slice;
  result.bits = from;
  result.shift = 0;
  result.zero_above = false;
  if (to == 1) {
    const Operand mask = constant(from, uint64_t{1} << slice.shift);
    const Operand bit = make(from, {"and", bit_type(from)}, {result, mask});
    return make(1, {"setp.ne", bit_type(from)}, {bit, constant(from, 0)});
  }
  if (slice.shift == to && from == 2 * to) {
    result = high_half(result);
  } else {
    if (slice.shift > 0) {
      result = make(from, {"shr", int_type(from)}, {result, constant(32, slice.shift)});
    }
    if (to < from) result = make(to, {"cvt", int_type(to), int_type(from)}, {result});
  }
  result.bits = slice.bits;
  return result;
}

Operand Code::to_generic(Operand pointer) {
  const Space space = std::exchange(pointer.space, Space::generic);
  exposes_parameter_ |= space == Space::param;
  pointer = in_register(pointer);
  if (pointer.bits == 32) pointer = make(64, {"cvt.u64.u32"}, {pointer});
  return make(64, {"cvta", qualifier(space), ".u64"}, {pointer});
}

}  // namespace warpmat::ptx
