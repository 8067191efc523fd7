#include "runner/tensor_maps.h"

#include <algorithm>

#include "runner/words.h"
#include "support/error.h"
#include "support/few.h"

namespace warpmat::runner {
namespace {

using Mode = TensorWalk::Mode;

bool all_within(std::span<const long> values, long lowest, long highest) {
  return std::ranges::all_of(values, [=](long one) { return one >= lowest && one <= highest; });
}

class MapMaker {
 public:
  MapMaker(const TensorMap& map, size_t index) : map_(map), index_(index) {}

  TensorMapRequest make(size_t buffer) {
    const Array& array = map_.array;
    need(!array.shape.empty() && array.shape.size() <= TensorWalk::most_dimensions &&
             !array.bytes.empty(),
         "the array has 1 to 5 dimensions, none empty");
    request_.buffer = buffer;
    request_.type = type_of(array.dtype);
    request_.sizes.assign(array.shape.rbegin(), array.shape.rend());
    for (const std::string_view setting : split(map_.settings, ':')) read(setting);

    const long row_bits = array.shape.back() * bits(request_.type);
    need(array.shape.size() == 1 || row_bits % 128 == 0,
         "the rows of the array are multiples of 16 bytes");
    request_.sizes[0] = row_bits / walk_.element_bits(request_.type);
    set_box();
    set_corners();
    if (walk_.is_padded()) {
      need(row_bits % (128L * walk_.element_bits(request_.type)) == 0 && map_.box.back() == 128,
           "with padding, a row of the box has 128 elements, and one of the array a multiple");
    }
    need(walk_.fill == TensorWalk::Fill::zero || is_float(request_.type),
         "only floats are filled with NaN");
    return request_;
  }

 private:
  void need(bool holds, std::string_view rule) const {
    if (!holds) refuse("argument {} is not a valid tensor map: {}", index_, rule);
  }

  Elem type_of(std::string_view dtype) const {
    if (dtype == "V2") return Elem::bf16;
    const long bytes = whole_number(dtype.substr(1), "the size in a dtype");
    need(one_of(bytes, 1, 2, 4, 8), "elements have 1, 2, 4 or 8 bytes");
    const char kind = dtype[0] == 'f' && bytes > 1 ? 'f' : dtype[0] == 'i' && bytes > 2 ? 's' : 'u';
    return *find_elem(formatted("{}{}", kind, 8 * bytes));
  }

  void read(std::string_view setting) {
    const std::string_view key = setting.substr(0, setting.find('='));
    const std::string_view value = setting.substr(std::min(key.size() + 1, setting.size()));
    const auto choose = [&]<class Choice>(Choice& choice, const std::vector<std::string>& names) {
      const auto found = std::ranges::find(names, value);
      need(found != names.end(), formatted("{} is {}", key, listed(names, "or")));
      choice = static_cast<Choice>(found - names.begin());
    };
    const auto innermost_first = [&] {
      std::vector<long> numbers = whole_numbers(value, 'x', key);
      std::ranges::reverse(numbers);
      return numbers;
    };
    if (key == "mode") return choose(walk_.mode, {"tile", "im2col", "w", "w128"});
    if (key == "fill") return choose(walk_.fill, {"zero", "nan"});
    if (key == "atom") return choose(walk_.atom, {"16", "32", "32flip", "64"});
    if (key == "lower") return void(lower_ = innermost_first());
    if (key == "upper") return void(upper_ = innermost_first());
    if (key == "steps") {
      const std::vector<long> steps = innermost_first();
      need(steps.size() == request_.sizes.size() && steps[0] == 1 && all_within(steps, 1, 8),
           "each dimension has a step of 1 to 8, and the last of 1");
      return void(std::ranges::copy(steps, walk_.steps.begin()));
    }
    need(key == "type", formatted("'{}' is not one of box, swizzle, atom, fill, type, steps, mode, "
                                  "lower and upper",
                                  key));
    choose(walk_.packing, {"tf32", "b4x16", "b4x16_p64", "b6x16_p32"});
    need(request_.type == (value == "tf32" ? Elem::f32 : Elem::u8),
         "tf32 is for an array of float32, and the packed types for one of bytes");
    if (value == "tf32") request_.type = Elem::tf32;
  }

  void set_box() {
    const std::span box = map_.box;
    if (walk_.mode == Mode::tiled) {
      need(box.size() == request_.sizes.size(), "the box has as many dimensions as the array");
      need(all_within(box, 1, 256), "each size of the box is 1 to 256");
    } else {
      need(request_.sizes.size() >= 3, "for im2col the array has 3 to 5 dimensions");
      need(box.size() == 2 && all_within(box, 1, 1024) && box[1] <= 256,
           "for im2col the box is 1 to 1024 pixels by 1 to 256 channels");
    }
    const long row_bits = box.back() * walk_.shared_bits(request_.type);
    need(row_bits % 128 == 0, "the rows of the box are multiples of 16 bytes");
    need(one_of(map_.swizzle, 0, 32, 64, 128), "the swizzle is 0, 32, 64 or 128");
    need(map_.swizzle == 0 || row_bits <= 8 * map_.swizzle,
         "a row of the box is no longer than the swizzle");
    need(walk_.atom == TensorWalk::Atom::b16 || map_.swizzle == 128,
         "only a swizzle of 128 has atoms of over 16 bytes");
    request_.box.assign(box.rbegin(), box.rend());
    request_.swizzle_bytes = static_cast<int>(map_.swizzle);
  }

  void set_corners() {
    if (walk_.mode == Mode::tiled)
      return need(lower_.empty() && upper_.empty(), "only im2col has corners");
    const size_t count = walk_.mode == Mode::im2col ? request_.sizes.size() - 2 : 1;
    const long limit = 1L << (16 / count - 1);
    for (std::vector<long>* corner : {&lower_, &upper_}) {
      if (corner->empty()) corner->resize(count);
      need(corner->size() == count && all_within(*corner, -limit, limit - 1),
           formatted("a corner has {} number{} from {} to {}", count, count == 1 ? "" : "s", -limit,
                     limit - 1));
    }
    for (size_t i = 0; i < count; ++i) {
      need(lower_[i] < static_cast<long>(request_.sizes[i + 1]) + upper_[i],
           "there are pixels between the corners");
    }
    std::ranges::copy(lower_, walk_.lower.begin());
    std::ranges::copy(upper_, walk_.upper.begin());
  }

  const TensorMap& map_;
  size_t index_;
  TensorMapRequest request_{};
  TensorWalk& walk_ = request_.walk;
  std::vector<long> lower_, upper_;
};

}  // namespace

TensorMapRequest request_tensor_map(const TensorMap& map, size_t buffer, size_t index) {
  return MapMaker(map, index).make(buffer);
}

}  // namespace warpmat::runner
