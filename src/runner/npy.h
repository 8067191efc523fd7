#pragma once

#include <string>
#include <vector>

#include "warpmat/run.h"

namespace warpmat::runner {

/// A .npy file of numbers, held in row-major order and the host's byte order.
class NpyFile {
 public:
  /// Reads the `contents` of the file called `path`.
  NpyFile(const std::string& path, std::string contents);

  const std::string& path() const { return path_; }
  Array array();
  /// The file again, with whatever the array now holds.
  std::string_view contents() const { return contents_; }

 private:
  std::string path_, dtype_;
  std::vector<long> shape_;
  std::string contents_;
  size_t data_start_ = 0;
};

}  // namespace warpmat::runner
