#pragma once

#include <span>
#include <string>
#include <vector>

#include "catalog/descriptors.h"
#include "catalog/modifiers.h"

namespace warpmat::generate {

/// Where each element of one operand is.
struct Picture {
  /// In shared memory a place has no lane, and its `reg` is a byte offset.
  enum class Home { registers, row_addresses, tensor_memory, shared_memory };

  std::string title;
  Home home;
  std::vector<catalog::Place> places;  ///< ordered by element
  std::vector<catalog::Sign> signs;    ///< one for each place
  int slot_bits = 32;
};

/// What a picture depends on, beside the form.
struct View {
  catalog::Settings settings;
  catalog::Shape shape;  ///< one of the form's `shapes()`
  catalog::Swizzle swizzle;
  bool transposed = false;
};

/// Throws an `Error` if the operand is no matrix, or the vendor does not give its layout.
Picture picture_of(const catalog::Form& form, const catalog::Operand& operand, const View& view);

/// A grid, with a colour for each lane if `coloured`.
std::string table(const Picture& picture, bool coloured);
std::string svg(const Picture& picture);

// These suit a picture that has only some of its places left, too.
std::string sentences(const Picture& picture);
std::string csv(const Picture& picture);
std::string json(const Picture& picture);

}  // namespace warpmat::generate
