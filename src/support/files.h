#pragma once

#include <span>
#include <string>
#include <string_view>

#include "warpmat/source.h"

namespace warpmat {

/// The bytes of a file, or of standard input for "-".
std::string read_file(const std::string& path);

/// A file of code, without the byte-order mark that some editors put first.
Source read_source(const std::string& path);

struct OutputFile {
  std::string path;  ///< "-" is standard output
  std::string_view contents;
};

/// Writes every file or, after a failure, leaves each as it was. Pipes and devices, which cannot be
/// replaced, are written in place.
void write_files(std::span<const OutputFile> files);

void write_file(const std::string& path, std::string_view contents);

void refuse_to_overwrite(const std::string& input, const std::string& output);

}  // namespace warpmat
