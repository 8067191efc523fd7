#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "target/elem.h"
#include "target/launch.h"
#include "target/ptx_version.h"
#include "target/space.h"
#include "warpmat/diagnostic.h"
#include "warpmat/source.h"

// PTX as it is written. Every string_view points into the source, which must outlive the module.
namespace warpmat::sim {

struct Position {
  int line = 0, column = 0;
};

/// `count` numbers in one register: .f16x2 has two, and .b128 counts as two of .b64.
struct Type {
  Elem elem = Elem::b32;
  int count = 1;

  constexpr Type(Elem element = Elem::b32, int how_many = 1) : elem(element), count(how_many) {}
  constexpr int bits() const { return warpmat::bits(elem) * count; }
  constexpr int bytes() const { return (bits() + 7) / 8; }
  constexpr bool operator==(const Type&) const = default;
};

/// Reads "u32" or "f16x2".
std::optional<Type> find_type(std::string_view name);

struct Operand {
  enum class Kind : uint8_t {
    name,     ///< `name`, plus `number` bytes
    integer,  ///< `number`
    f32,      ///< `number` holds the bits
    f64,      ///< likewise
    list,     ///< {items} or (items)
    address,  ///< [items]
    pair,     ///< item|item
  };

  Kind kind = Kind::integer;
  bool negated = false;    ///< !name
  bool has_minus = false;  ///< -name, which only vmad takes
  bool in_parentheses = false;
  bool generic = false;    ///< generic(name)
  uint8_t byte_shift = 0;  ///< 8 for 0xff00(name)
  std::string_view name;
  uint64_t number = 0;
  std::vector<Operand> items;
  Position at;
};

struct Variable {
  std::string_view name;
  std::optional<Space> space;  ///< none for a register that is a parameter
  Type type;
  uint64_t bytes = 0;
  uint64_t alignment = 1;
  bool is_array = false, is_extern = false;
  std::vector<std::pair<uint64_t, Operand>> initial;  ///< values, each with its offset
  Position at;
};

struct Symbol {
  enum class Kind : uint8_t { reg, variable, label, label_list, function };

  Kind kind = Kind::reg;
  /// A register's width in bits, a label's statement, or a place in the list of its kind.
  size_t index = 0;
  uint64_t count = 0;  ///< of the registers %name<count>
};

/// What one pair of braces declares.
struct Scope {
  int parent = -1;
  std::unordered_map<std::string_view, Symbol> names, register_ranges;
};

struct Statement {
  std::string_view opcode;  ///< with its qualifiers
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  int scope = 0;
  bool has_label = false;
  std::string_view text;
  Position at;
  int origin_file = 0;  ///< as the last .loc gave it
  Position origin;
};

struct Function {
  std::string_view name;
  bool is_kernel = false, has_body = false;
  std::vector<size_t> parameters, results;  ///< indices into `Module::variables`
  std::optional<Dim3> required_block, largest_block, required_cluster;
  int scope = 0;
  std::vector<Statement> body;  ///< ends with the `ret` that the closing brace stands for
  Position at;
};

struct Module {
  std::string file;
  PtxVersion version;
  std::string_view target;
  Position target_at;
  std::vector<Scope> scopes;  ///< the first is the module's own
  std::vector<Variable> variables;
  std::vector<Function> functions;
  std::vector<std::vector<Operand>> label_lists;
  std::unordered_map<int, std::string> origin_files;

  Location locate(Position at) const { return {file, at.line, at.column}; }

  /// The symbol that `name` means in `scope`, or null.
  const Symbol* find(std::string_view name, int scope) const;
};

/// Reads PTX. Whether its instructions exist is found out when a kernel is decoded.
Module read_ptx(const Source& source);

/// Where a cooperative launch gives CUDA's `grid.sync()` the address of its counter.
inline constexpr std::string_view grid_barrier_high = "%envreg1", grid_barrier_low = "%envreg2";
bool uses_grid_barrier(const Module& module, const Function& kernel);

}  // namespace warpmat::sim
