#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "catalog/layout.h"
#include "target/availability.h"
#include "target/elem.h"
#include "target/space.h"

namespace warpmat::catalog {

/// D (m x n) = A (m x k) * B (k x n) + C, in each of `blocks` independent products.
/// An instruction that only moves matrices has a k of 0, unless its name gives one.
struct Shape {
  int m = 0, n = 0, k = 0, blocks = 1;

  constexpr bool operator==(const Shape&) const = default;
};

/// "m16n8k16"
std::string name_of(Shape shape);

/// Whether the elements of a row or those of a column are next to each other.
enum class Major : uint8_t { row, col };

constexpr std::string_view name_of(Major major) { return major == Major::row ? "row" : "col"; }

/// A scalar of LLVM IR, or a vector if `count` is above 1. Integers and raw bits are `iN` there.
struct IrType {
  Elem element = Elem::b32;
  int count = 1;

  constexpr bool operator==(const IrType&) const = default;
};

/// "<2 x half>"
std::string name_of(IrType type);

enum class OperandKind : uint8_t {
  fragment,        ///< each lane's share of a matrix, in registers
  address,         ///< a pointer; `layout` says which row it points at, if lanes give their own
  descriptor,      ///< 64 bits that describe a matrix in shared memory
  tensor_address,  ///< a matrix in tensor memory
  value,           ///< a register or a constant
  immediate,       ///< a constant
};

enum class Access : uint8_t { in, out, in_out };

struct Operand {
  std::string_view name;
  OperandKind kind = OperandKind::fragment;
  Access access = Access::in;
  Elem type = Elem::b32;  ///< of the matrix's elements, or of the value
  int rows = 0, cols = 0, blocks = 1;
  Layout layout;
  int registers = 0;  ///< of 32 bits, in each lane
  /// LLVM passes the operand as `ir_values` values of `ir_type`, which fill its registers in order.
  IrType ir_type;
  int ir_values = 1;
  bool uniform = false;  ///< every lane must give the same value
  /// The values that an immediate or a selector may take. Empty if any will do.
  std::span<const int> legal;
  std::string_view description;
  /// What else it may hold, as another operand says at run time: s8 and u8 for AMD's iu8, for one.
  std::span<const Elem> run_time_types;
  std::string_view bit_fields;  ///< the name of its format in descriptors.h, if it has one
  bool in_braces = false;       ///< PTX writes it as a vector, even of one register
  const Availability* availability = nullptr;  ///< set if fewer chips have it than have the form

  /// How many registers PTX names for it, each of 64 bits for f64 and of 32 otherwise.
  int ptx_registers() const { return bits(type) == 64 ? registers / 2 : registers; }
};

/// One way to write the operands, such as "r, [p], stride".
struct Syntax {
  std::string_view text;
  std::span<const uint8_t> operands;  ///< indices into `Form::operands`, in the order of `text`
};

/// An argument of an intrinsic: an operand, or a constant that picks this form among several.
struct Argument {
  int operand = -1;  ///< index into `Form::operands`, or -1
  int constant = 0;
  Elem constant_type = Elem::b32;
};

/// An LLVM intrinsic. It returns the operand that the form writes, as a struct if that is several
/// values.
struct Intrinsic {
  std::string_view name;  ///< without overload suffixes
  int syntax = 0;         ///< index into `Form::syntaxes`
  std::span<const Argument> arguments;
};

/// What an instruction does. A tag, so that the catalogue does not link the simulator.
enum class Meaning : uint8_t {
  matmul_add,     ///< d = a * b + c
  load_tile,      ///< r = the matrix at p, whose rows or columns are `stride` elements apart
  store_tile,     ///< the reverse
  load_rows,      ///< r = matrices of which lanes give the address of one row each
  store_rows,     ///< the reverse
  transpose,      ///< d = a, moved from the one layout to the other
  async_matmul,   ///< d = a * b + d, complete after a wait (wgmma)
  tensor_matmul,  ///< the same into tensor memory, shaped by a descriptor (tcgen05.mma)
  tensor_load,    ///< registers from tensor memory
  tensor_store,   ///< the reverse
  tensor_shift,   ///< the rows of a matrix in tensor memory, down by one
  tensor_copy,    ///< shared memory to tensor memory
};

/// What stands in for multiplication.
enum class Product : uint8_t { multiply, xor_popc, and_popc };

struct Arithmetic {
  Product product = Product::multiply;
  bool satfinite = false;
  Rounding rounding = Rounding::rn;
  bool sparse = false;  ///< A stores half of its elements, and the operand "meta" says which
  int cta_group = 1;    ///< how many blocks of threads share the work (tcgen05)
  int scale_block = 0;  ///< how many k share a factor of "scale_a" and "scale_b"; 0 without them
};

struct Memory {
  bool reads = false, writes = false;
  bool asynchronous = false;  ///< it returns before its work is done
  Few<Space, 2> spaces;       ///< where it can reach; a generic address must point into one of them
  int alignment = 0;          ///< in bytes, of the start of each row or column
  Major major = Major::row;
};

/// One instruction with all of its qualifiers: a row of the catalogue.
struct Form {
  std::string_view name;  ///< in PTX with generic addressing, or AMD's mnemonic
  std::string_view family;
  Meaning meaning = Meaning::matmul_add;
  Shape shape;
  int lanes = 32;  ///< the threads that must execute it together
  Arithmetic arithmetic;
  Memory memory;
  std::span<const Operand> operands;
  std::span<const Syntax> syntaxes;
  std::span<const Intrinsic> intrinsics;
  const Availability* availability = nullptr;
  /// For tcgen05.mma, the shapes that its descriptor can ask for. `shape` is the largest.
  std::span<const Shape> run_time_shapes;
  size_t space_at = 0;  ///< where a state space goes in `name`; 0 if it takes none

  Vendor vendor() const;

  /// Lanes must reach it together, so no pass may move it under a branch or copy it into two.
  bool is_convergent() const { return lanes > 1; }
  /// Its result differs by lane even where its inputs do not.
  bool is_divergence_source() const { return result() != nullptr; }

  /// Whether `target` has it: the chip, the PTX version and, on AMD, the wave size.
  bool runs_on(const Target& target) const;

  /// The shapes that it can compute.
  std::span<const Shape> shapes() const {
    return run_time_shapes.empty() ? std::span(&shape, 1) : run_time_shapes;
  }

  /// The operand of that name, or null.
  const Operand* find(std::string_view operand_name) const;
  /// Input "a" or "b" of a product, or its descriptor where it can only be in shared memory.
  const Operand& matrix(std::string_view letter) const;
  /// The registers that it writes, or null.
  const Operand* result() const;

  /// The name with a state space, for an address that is known to be in it.
  std::string spelling(Space space) const;

  /// The text of `syntax` with each operand as `print` writes it, braces included.
  std::string print_operands(const Syntax& syntax,
                             const std::function<std::string(const Operand&)>& print) const;

  /// "{float, float} (i32, ptr)"
  std::string signature(const Intrinsic& intrinsic) const;
};

/// How many registers a kernel must allow each thread before ptxas compiles the instruction.
int fewest_registers(const Form& form);

}  // namespace warpmat::catalog
