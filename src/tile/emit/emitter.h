#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <mlir/IR/Value.h>

#include "target/elem.h"
#include "target/space.h"
#include "target/target.h"

namespace mlir {
class OpBuilder;
}

namespace warpmat::tile {

using mlir::Type;
using mlir::Value;
using Values = llvm::SmallVector<Value, 4>;

enum class Binary : uint8_t { add, mul, div, rem, shl, shr, bit_and, bit_or, bit_xor, less, equal };

enum class Scope : uint8_t { warp, block };

/// A pointer, and a constant number of bytes to add to it.
struct Address {
  Address(Value base, int64_t bytes = 0) : pointer(base), offset(bytes) {}

  Value pointer;
  int64_t offset;
};

/// Makes types of the llvm dialect.
class Types {
 public:
  explicit Types(mlir::MLIRContext* context) : context_(context) {}

  Type integer(int bits) const;
  /// An integer for the types on which LLVM has no arithmetic, and at least a byte.
  Type scalar(Elem element) const;
  Type pointer(Space space) const;
  static Type vector(Type element, int count);
  static Type array(Type element, int count);
  static Type structure(Type element, int count);
  static int width(Type scalar_or_vector);

 private:
  mlir::MLIRContext* context_;
};

/// Writes ops of the llvm dialect into one function, each block from top to bottom. It keeps MLIR's
/// large headers out of the rest of the lowering, folds constants, repeats no arithmetic within a
/// block, and computes at the function's entry whatever depends only on the lane.
class Emitter : public Types {
 public:
  Emitter(mlir::Operation* function, const Target& target);
  ~Emitter();

  /// What follows is written before `op`, and has its location.
  void move_before(mlir::Operation* op);
  /// What follows has the location of `op`.
  void stand_for(mlir::Operation* op);
  mlir::OpBuilder& builder();
  const Target& target() const { return target_; }

  Value constant(int64_t value, Type integer_type);
  Value i32(int64_t value) { return constant(value, integer(32)); }
  Value i64(int64_t value) { return constant(value, integer(64)); }
  Value zero(Type type);
  std::optional<int64_t> known(Value value) const;

  /// Division, remainder and `shr` are unsigned, and `less` is signed.
  Value apply(Binary op, Value left, Value right);
  Value apply(Binary op, Value left, int64_t right);
  Value select(Value condition, Value if_true, Value if_false);

  /// Truncates, or extends with zeros.
  Value resize(Value integer_value, int bits);
  /// A pointer becomes its address.
  Value bitcast(Value value, Type type);
  Value convert_float(Value value, Type type);
  /// The same value across the border between the llvm dialect and others, as `index` and `i64`.
  Value as(Value value, Type type);

  /// Of a vector, array or structure.
  Value extract(Value whole, int index, Type part);
  Values split(Value whole, int count, Type part);
  /// Of nested structures and arrays.
  Value field(Value whole, llvm::ArrayRef<int64_t> path);
  /// The aligned pointer in a memref's descriptor. An argument's is read at the function's entry.
  Value start_of(Value memref, Type descriptor);
  Value build(Type whole, llvm::ArrayRef<Value> parts);

  Value advance(Value pointer, Value count, int element_bits);
  Value pointer_to(Address address);
  Value load(Type type, Address address, int alignment);
  void store(Value value, Address address, int alignment);
  /// Applies `bit_and` or `bit_or` to a byte in memory, of which other lanes may change other bits.
  void update_byte(Binary op, Value pointer, Value operand);
  /// A constant array in global memory.
  Value table(std::string_view bytes, int alignment);

  /// Runs `body` where `condition` holds or is null. Its value, if any, is zero elsewhere.
  Value when(Value condition, Type result, llvm::function_ref<Value()> body);
  void run_if(Value condition, llvm::function_ref<void()> body);
  /// Writes `body` twice, for where `condition` holds and where it does not, and joins its values.
  Values either(Value condition, llvm::ArrayRef<Type> results,
                llvm::function_ref<Values(bool holds)> body);

  /// Calls an intrinsic or, if there are `constraints`, a piece of assembly. Several results are
  /// the fields of what it returns.
  Values call(std::string_view callee, std::optional<std::string_view> constraints,
              llvm::ArrayRef<Type> results, llvm::ArrayRef<Value> arguments);
  /// `result` is null for a call that returns nothing.
  Value intrinsic(std::string_view name, Type result, llvm::ArrayRef<Value> arguments = {});
  /// One of a launch's indices or sizes, by its names on both vendors.
  Value special_register(std::string_view nvidia, std::string_view amd, std::string_view dim = "x");
  /// Calls one of the checker's marks, unless the block has made this call before.
  void call_once(std::string_view name, llvm::ArrayRef<Value> arguments);

  /// Writes `make` at the function's entry, as it then does all arithmetic on that value alone.
  Value at_entry(llvm::function_ref<Value()> make);

  Value lane();
  /// The scalar `value` of another lane.
  Value shuffle(Value value, Value source_lane);
  /// Waits for the other threads, and orders memory among them.
  void synchronize(Scope scope);

 private:
  struct State;

  Target target_;
  std::unique_ptr<State> state_;
};

}  // namespace warpmat::tile
