#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include <llvm/ADT/DenseMap.h>

#include "ptx/limits.h"
#include "ptx/operand.h"

namespace llvm {
class DataLayout;
class Type;
}  // namespace llvm

namespace warpmat::ptx {

/// How values of a type are cut up.
struct Shape {
  std::vector<Field> parts;
  /// The registers that hold it: the same, but that lanes of 8 or 16 bits share 32.
  std::vector<Field> words;
  std::vector<uint32_t> first_parts;  ///< of each member of a struct
  uint32_t bytes = 0;                 ///< that a load or store touches

  bool is_packed() const { return words.size() != parts.size(); }
};

/// Makes `member` the last so far in `whole`.
void append_member(Shape& whole, const Shape& member, uint32_t bit_offset);

class Shapes {
 public:
  explicit Shapes(const llvm::DataLayout& layout) : layout_(layout) {}

  /// Null for a type that registers cannot hold.
  const Shape* find(llvm::Type* type) {
    const auto known = known_.find(type);
    return known != known_.end() ? known->second : add(type);
  }

 private:
  const Shape* add(llvm::Type* type);
  bool add_member(Shape& shape, llvm::Type* member, uint64_t bit_offset);
  bool cut(Shape& shape, llvm::Type* type);

  const llvm::DataLayout& layout_;
  llvm::DenseMap<llvm::Type*, const Shape*> known_;
  std::deque<Shape> shapes_;
  int depth_ = 0;
};

}  // namespace warpmat::ptx
