#include "runner/npy.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <utility>

#include "support/error.h"
#include "support/few.h"

namespace warpmat::runner {
namespace {

static_assert(std::endian::native == std::endian::little, "a GPU's memory is little-endian");

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t most_dimensions = 64;

struct Header {
  std::string descr;
  bool is_fortran = false;
  std::vector<long> shape;
  size_t item_bytes = 0, data_start = 0;
};

/// Reads the Python dictionary at the start of a file.
class HeaderReader {
 public:
  HeaderReader(const std::string& path, std::string_view contents) : path_(path), rest_(contents) {}

  Header read() {
    if (rest_.starts_with("PK\3\4"))
      fail({path_}, "this is a .npz archive; save each array with numpy.save");
    if (!rest_.starts_with(magic)) fail({path_}, "this is not a .npy file");
    const int version = rest_.size() > magic.size() ? rest_[magic.size()] : 1;
    if (version < 1 || version > 3)
      fail({path_}, "this is version {} of .npy, and 1 to 3 are known", version);
    const size_t length_at = magic.size() + 2, text_at = length_at + (version == 1 ? 2 : 4);
    uint32_t length = 0;
    if (rest_.size() >= text_at) std::memcpy(&length, &rest_[length_at], text_at - length_at);
    if (rest_.size() < text_at + length) fail({path_}, "the file ends within its header");
    rest_ = rest_.substr(text_at, length);

    Header header{.data_start = text_at + length};
    bool has_shape = false;
    for (expect('{'); !take('}'); take(',')) {
      const std::string_view key = quoted();
      expect(':');
      if (key == "descr") {
        if (take('['))
          fail({path_}, "the array has a structured type; save its bytes with .view(numpy.uint8)");
        header.descr = quoted();
      } else if (key == "fortran_order") {
        header.is_fortran = word("True") || !(word("False") || malformed());
      } else if (key == "shape" && !std::exchange(has_shape, true)) {
        for (expect('('); !take(')'); take(',')) header.shape.push_back(size());
      } else {
        malformed();
      }
    }
    if (!has_shape || header.shape.size() > most_dimensions) malformed();
    header.item_bytes = item_bytes(header.descr);
    return header;
  }

 private:
  [[noreturn]] bool malformed() const { fail({path_}, "the .npy header is malformed"); }

  bool word(std::string_view text) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }
  bool take(char c) { return word({&c, 1}); }
  void expect(char c) {
    if (!take(c)) malformed();
  }

  std::string_view quoted() {
    const char quote = take('\'') ? '\'' : '"';
    if (quote == '"') expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  long size() {
    long value = -1;
    word("");
    rest_.remove_prefix(std::from_chars(rest_.begin(), rest_.end(), value).ptr - rest_.begin());
    take('L');  // as Python 2 wrote it
    if (value < 0) malformed();
    return value;
  }

  size_t item_bytes(std::string_view descr) const {
    size_t bytes = 0;
    const bool is_number = descr.size() > 2 && one_of(descr[0], '<', '>', '|', '=') &&
                           one_of(descr[1], 'b', 'i', 'u', 'f', 'c', 'V') &&
                           std::from_chars(&descr[2], descr.end(), bytes).ptr == descr.end();
    if (!is_number || bytes == 0)
      fail({path_}, "the array's type '{:.40}' is not one of numbers", descr);
    return bytes;
  }

  const std::string& path_;
  std::string_view rest_;
};

std::string header_text(const Header& header) {
  std::string text =
      formatted("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", header.descr,
                fmt::join(header.shape, ", "), header.shape.size() == 1 ? "," : "");
  text.append(63 - (magic.size() + 4 + text.size()) % 64, ' ') += '\n';
  return formatted("{}\1{}{}{}{}", magic, '\0', static_cast<char>(text.size()),
                   static_cast<char>(text.size() >> 8), text);
}

/// Appends the elements of a column-major array in row-major order.
void append_transposed(std::string& to, std::string_view data, const Header& header) {
  std::vector<long> index(header.shape.size());
  std::vector<size_t> strides{header.item_bytes};
  for (const long size : header.shape) strides.push_back(strides.back() * size);
  for (size_t done = 0, at = 0; done < data.size(); done += header.item_bytes) {
    to += data.substr(at, header.item_bytes);
    for (size_t axis = index.size(); axis-- > 0;) {
      at += strides[axis];
      if (++index[axis] < header.shape[axis]) break;
      index[axis] = 0;
      at -= strides[axis + 1];
    }
  }
}

}  // namespace

NpyFile::NpyFile(const std::string& path, std::string contents) : path_(path) {
  Header header = HeaderReader(path, contents).read();
  const std::string_view data = std::string_view(contents).substr(header.data_start);
  size_t bytes = header.item_bytes;
  for (const long size : header.shape) {
    if (__builtin_mul_overflow(bytes, size, &bytes)) fail({path}, "the array's shape is too large");
  }
  if (data.size() != bytes) {
    fail({path}, "the header promises {} bytes of data, and the file has {}", bytes, data.size());
  }
  shape_ = header.shape;
  dtype_ = header.descr.substr(1);
  const bool is_swapped = header.descr[0] == '>';
  // NumPy cannot read back the name "f1" that ml_dtypes gives to one of its types.
  const bool is_unreadable = dtype_ == "f1";
  if (!header.is_fortran && !is_swapped && !is_unreadable) {
    data_start_ = header.data_start;
    contents_ = std::move(contents);
    return;
  }

  header.descr = is_unreadable ? "|V1" : '<' + dtype_;
  contents_ = header_text(header);
  data_start_ = contents_.size();
  if (header.is_fortran) {
    append_transposed(contents_, data, header);
  } else {
    contents_ += data;
  }
  const size_t number_bytes = dtype_[0] == 'c' ? (header.item_bytes + 1) / 2 : header.item_bytes;
  for (size_t at = data_start_; is_swapped && at + number_bytes <= contents_.size();
       at += number_bytes) {
    std::reverse(&contents_[at], &contents_[at] + number_bytes);
  }
}

Array NpyFile::array() {
  return {path_, dtype_, shape_, std::as_writable_bytes(std::span(contents_).subspan(data_start_))};
}

}  // namespace warpmat::runner
