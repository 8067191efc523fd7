#include "ptx/code.h"

#include <charconv>
#include <utility>

#include <llvm/ADT/DenseSet.h>

#include "ptx/limits.h"
#include "support/text.h"

namespace warpmat::ptx {
namespace {

constexpr std::string_view register_prefix[] = {"%p", "%rs", "%r", "%rd", "%rq"};
constexpr size_t longest_number = 24;

}  // namespace

void Code::clear(size_t instructions) {
  // Memory that is not touched costs nothing, but memory that is outgrown has been touched in vain.
  grow(std::min(64 * (instructions + 16), most_function_bytes / 2));
  listing_.mentions.reserve(8 * instructions);
  listing_.lines.reserve(2 * instructions);
  size_ = ended_edges_ = 0;
  counts_ = {};
  labels_.clear();
  listing_.mentions.assign(1, {});  // so that every label has a position before it
  listing_.lines.clear();
  listing_.edges.clear();
  listing_.is_needed.assign(1, 0);  // no register has the number 0
  names_.assign(1, {});
  symbols_.clear();
  exposes_parameter_ = false;
}

void Code::finish(std::string& out) {
  for (size_t kind = 0; kind < counts_.size(); ++kind) {
    if (counts_[kind] == 0) continue;
    out += formatted("\t.reg {} {}<{}>;\n", bit_type(width_of(static_cast<Reg>(kind))),
                     register_prefix[kind], counts_[kind] + 1);
  }
  out += '\n';
  drop_unneeded(listing_);
  coalesce(listing_);
  print_text(out);
}

void Code::print_text(std::string& out) const {
  const size_t longest_name = 3 + fmt::format_int(names_.size()).size();
  const size_t start = out.size();
  out.resize(start + size_ + longest_name * listing_.mentions.size());
  char* next = out.data() + start;
  uint32_t offset = 0, position = 0;
  const auto print_until = [&](uint32_t end, uint32_t end_position) {
    for (; position < end_position; ++position) {
      const Listing::Mention& mention = listing_.mentions[position];
      if (!mention.is_shown) continue;
      next = std::copy(text_.data() + offset, text_.data() + mention.offset, next);
      offset = mention.offset;
      const Name name = names_[mention.id];
      const std::string_view prefix = register_prefix[static_cast<int>(name.kind)];
      std::memcpy(next, prefix.data(), 3);  // a fixed size is quicker, and a digit follows
      next = std::to_chars(next + prefix.size(), next + longest_name, uint32_t{name.number}).ptr;
    }
    next = std::copy(text_.data() + offset, text_.data() + end, next);
  };
  for (const Listing::Line& line : listing_.lines) {
    if (!line.is_dropped) continue;
    print_until(line.begin, line.first_position);
    offset = line.end;
    position = line.end_position;
  }
  print_until(size_, listing_.mentions.size());
  out.resize(next - out.data());
}

void Code::grow(size_t bytes) {
  if (bytes > most_function_bytes) throw TooLarge();
  if (bytes > text_.size()) text_.resize_for_overwrite(std::min(2 * bytes, most_function_bytes));
}

Label Code::fresh_label() {
  labels_.push_back(0);
  return {static_cast<uint32_t>(labels_.size() - 1)};
}

Operand Code::fresh(int bits) {
  const Reg reg = reg_for(bits);
  names_.push_back({++counts_[static_cast<int>(reg)], reg});
  listing_.is_needed.push_back(0);
  return {.number = static_cast<uint32_t>(names_.size() - 1),
          .bits = static_cast<uint8_t>(bits),
          .kind = Operand::Kind::reg,
          .reg = reg};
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
  *this << opcode << List{{ready.data(), count}};
  if (count == 0) --size_;  // the space after the opcode
  *this << ";\n";
}

void Code::copy(Operand to, Operand from) {
  from = movable(from);
  *this << Opcode{"mov", bit_type(to.bits)} << to << ", " << from << ";\n";
}

void Code::touch(Operand operand) {
  listing_.is_needed[operand.number] = 1;
  listing_.mentions.push_back({static_cast<uint32_t>(size_), operand.number, false});
}

void Code::place(Label label) {
  labels_[label.number] = position();
  *this << label << ":\n";
}

void Code::jump(Label label) { *this << "\tbra.uni " << label << ";\n"; }

void Code::jump_if(Operand condition, bool wanted, Label label) {
  condition = plain(condition);
  *this << (wanted ? "\t@" : "\t@!") << condition << " bra " << label << ";\n";
}

Listing::Edge& Code::add_edge(std::span<const Move> moves, const Loop* loop) {
  const auto first = static_cast<uint32_t>(listing_.lines.size());
  for (const auto& [to, from] : moves) {
    print({"mov", bit_type(to.bits)}, to, {&from, 1});
    listing_.lines.back().is_forced = loop != nullptr;
  }
  Listing::Edge edge{first, static_cast<uint32_t>(listing_.lines.size())};
  if (loop != nullptr) {
    edge.header = labels_[loop->header.number];
    edge.is_backward = true;
    edge.is_only_latch = loop->has_one_latch;
  }
  return listing_.edges.emplace_back(edge);
}

void Code::move_forward(std::span<const Move> moves) {
  if (!moves.empty()) add_edge(moves, nullptr);
}

/// What one move writes and another reads is saved first.
void Code::save_overwritten(std::span<Move> moves) {
  const auto is_idle = [](const Move& move) {
    return move.from.is_register() && move.from.number == move.to.number;
  };
  llvm::SmallDenseSet<uint32_t, 32> written;
  for (const Move& move : moves) {
    if (!is_idle(move)) written.insert(move.to.number);
  }
  for (auto& [to, from] : moves) {
    if (from.is_register() && written.contains(from.number))
      from = make(from.bits, {"mov", bit_type(from.bits)}, {from});
  }
}

void Code::repeat(const Loop& loop, std::span<Move> moves) {
  save_overwritten(moves);
  add_edge(moves, &loop);
  jump(loop.header);
}

void Code::repeat_if(Operand condition, bool wanted, const Loop& loop, std::span<Move> moves,
                     Label exit, bool exit_is_next) {
  condition = plain(condition);
  save_overwritten(moves);
  Listing::Line line = begin_line();
  jump_if(condition, !wanted, exit);
  end_line(line, true);
  add_edge(moves, &loop).has_two_forms = true;
  line = begin_line();
  jump(loop.header);
  end_line(line, true);
  line = begin_line();
  jump_if(condition, wanted, loop.header);
  if (!exit_is_next) jump(exit);
  end_line(line, true);
}

void Code::end_block() {
  for (; ended_edges_ < listing_.edges.size(); ++ended_edges_)
    listing_.edges[ended_edges_].end_position = position();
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
  if (operand.is_register()) listing_.is_needed[operand.number] = 1;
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

Code& Code::operator<<(Label label) { return *this << label_prefix << label.number; }

void Code::print(Operand operand) {
  switch (operand.kind) {
    case Operand::Kind::reg:
      listing_.mentions.push_back({static_cast<uint32_t>(size_), operand.number, true});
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
  const Listing::Line line = begin_line();
  *this << opcode;
  print(result);
  for (const Operand& input : inputs) {
    *this << ", ";
    print(input);
  }
  *this << ";\n";
  end_line(line);
}

void Code::end_line(Listing::Line line, bool is_forced) {
  line.end = size_;
  line.end_position = position();
  line.is_forced = is_forced;
  listing_.lines.push_back(line);
}

Operand Code::in_register(Operand operand) {
  operand = plain(operand);
  return operand.is_register() ? operand
                               : make(operand.bits, {"mov", bit_type(operand.bits)}, {operand});
}

Operand Code::join(Operand low, Operand high) {
  const std::array halves{in_register(low), in_register(high)};
  const Operand whole = fresh(2 * low.bits);
  const Listing::Line line = begin_line();
  *this << Opcode{"mov", bit_type(whole.bits)};
  print(whole);
  *this << ", {";
  print(halves[0]);
  *this << ", ";
  print(halves[1]);
  *this << "};\n";
  end_line(line);
  return whole;
}

Operand Code::high_half(Operand whole) {
  const Operand unused = fresh(whole.bits / 2), high = fresh(whole.bits / 2);
  const Listing::Line line = begin_line();
  listing_.mentions.push_back({line.begin, high.number, false});  // the result comes first
  *this << Opcode{"mov", bit_type(whole.bits)} << "{";
  print(unused);
  *this << ", ";
  print(high);
  *this << "}, ";
  print(whole);
  *this << ";\n";
  end_line(line);
  return high;
}

Operand Code::materialise(Operand operand) {
  if (operand.space != Space::generic) return to_generic(operand);
  if (operand.is_undefined()) operand = constant(operand.bits, 0);
  if (operand.kind == Operand::Kind::float_constant) return operand;
  if (operand.is_constant()) {
    if (operand.bits > 1) return operand;
    const Operand predicate = fresh(1);
    print({"mov.pred"}, predicate, {&operand, 1});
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
