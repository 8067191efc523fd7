#include "runner/arguments.h"

#include <algorithm>
#include <charconv>
#include <climits>
#include <numeric>

#include "runner/tensor_maps.h"
#include "sim/arithmetic/formats.h"
#include "support/error.h"
#include "support/few.h"

namespace warpmat::runner {
namespace {

using Bytes = std::vector<std::byte>;
using Kind = Parameter::Kind;

constexpr size_t tensor_map_bytes = 128;

Bytes bytes_of(__int128_t value, size_t count) {
  Bytes bytes(count, value < 0 ? std::byte{0xff} : std::byte{0});
  std::copy_n(reinterpret_cast<const std::byte*>(&value), std::min(count, sizeof value),
              bytes.begin());
  return bytes;
}

std::optional<__int128_t> integer_in(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  uint64_t magnitude = 0;
  const auto [end, error] =
      std::from_chars(text.begin() + (is_hex ? 2 : 0), text.end(), magnitude, is_hex ? 16 : 10);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return is_negative ? -__int128_t{magnitude} : __int128_t{magnitude};
}

std::optional<double> float_in(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

std::string shape_text(std::span<const long> shape) {
  std::vector<std::string> sizes;
  for (const long size : shape)
    sizes.push_back(size == Parameter::dynamic ? "?" : std::to_string(size));
  return shape.empty() ? "a scalar" : formatted("{}", fmt::join(sizes, "x"));
}

/// The NumPy types that may hold elements of `type`, the usual one first.
std::vector<std::string> dtypes_for(Elem type) {
  const auto sized = [&](std::string_view kinds) {
    std::vector<std::string> names;
    for (const char kind : kinds) names.push_back(formatted("{}{}", kind, (bits(type) + 7) / 8));
    return names;
  };
  if (one_of(type, Elem::f16, Elem::tf32, Elem::f32, Elem::f64)) return sized("f");
  if (is_float(type)) return sized(bits(type) == 8 ? "uiVf" : "uiV");
  if (bits(type) < 8) return sized(bits(type) == 1 ? "bui" : "ui");
  const ElemKind kind = info(type).kind;
  return sized(kind == ElemKind::signed_int ? "i" : kind == ElemKind::unsigned_int ? "u" : "iu");
}

std::string dtype_name(std::string_view dtype) {
  constexpr std::pair<char, std::string_view> kinds[] = {
      {'f', "float"}, {'i', "int"}, {'u', "uint"}, {'c', "complex"}};
  const auto* found = std::ranges::find(kinds, dtype[0], &std::pair<char, std::string_view>::first);
  if (found == std::end(kinds)) return dtype == "b1" ? "bool" : formatted("'{}'", dtype);
  return formatted("{}{}", found->second,
                   8 * static_cast<long>(integer_in(dtype.substr(1)).value_or(0)));
}

class Binder {
 public:
  Binder(const sim::Module& module, const sim::Function& kernel, Launch& launch)
      : module_(module), kernel_(kernel), launch_(launch) {}

  /// `written` is null for a parameter of PTX, which may be anything of its size.
  void bind(size_t index, const Parameter* written, const Argument& argument) {
    index_ = index;
    if (written != nullptr && written->kind == Kind::memref) {
      const auto* array = std::get_if<Array>(&argument);
      if (array == nullptr) refuse("argument {} is a memref, and needs a .npy file", index_);
      return bind_memref(*written, *array);
    }
    const bool is_pointer = written != nullptr && written->kind == Kind::pointer;
    const sim::Variable& parameter = next();
    const bool may_be_pointer =
        written != nullptr
            ? is_pointer && !parameter.is_array
            : !parameter.is_array && one_of(parameter.type, Elem::b64, Elem::u64, Elem::s64);
    if (const auto* map = std::get_if<TensorMap>(&argument)) {
      if (!may_be_pointer && parameter.bytes != tensor_map_bytes)
        refuse("argument {} cannot be a tensor map", index_);
      TensorMapRequest request = tensor_map(*map);
      request.by_value = !may_be_pointer;
      launch_.arguments.emplace_back(std::move(request));
    } else if (const auto* array = std::get_if<Array>(&argument)) {
      if (may_be_pointer)
        return void(launch_.arguments.emplace_back(BufferAddress{buffer(*array)}));
      if (!parameter.is_array)
        refuse("argument {} is a number, not an array such as {}", index_, array->name);
      if (array->bytes.size() != parameter.bytes) {
        fail({array->name},
             "argument {} is {} bytes that are passed by value, and the array has {}", index_,
             parameter.bytes, array->bytes.size());
      }
      launch_.arguments.emplace_back(Bytes(array->bytes.begin(), array->bytes.end()));
    } else {
      const auto& text = std::get<std::string>(argument);
      if (is_pointer && may_be_pointer && text != "0") {
        refuse("argument {} is a pointer, and needs a .npy file, or 0 for null", index_);
      }
      const std::optional type = written != nullptr ? find_elem(written->type) : std::nullopt;
      launch_.arguments.emplace_back(number(text, type, parameter));
    }
  }

  void bind_field(size_t index, const Field& field) {
    index_ = index;
    const Bytes* whole =
        launch_.arguments.empty() ? nullptr : std::get_if<Bytes>(&launch_.arguments.back());
    if (whole == nullptr) refuse("argument {} is a field, and must follow a struct", index_);
    const auto* map = std::get_if<TensorMap>(&field.value);
    const long size = map != nullptr ? tensor_map_bytes : sizeof(uint64_t);
    if (field.offset < 0 || field.offset > std::ssize(*whole) - size) {
      refuse("argument {} takes {} bytes at offset {} of a struct that has {}", index_, size,
             field.offset, whole->size());
    }
    launch_.fields.push_back({launch_.arguments.size() - 1, static_cast<size_t>(field.offset),
                              map != nullptr
                                  ? LaunchArgument(tensor_map(*map))
                                  : BufferAddress{buffer(std::get<Array>(field.value))}});
  }

 private:
  const sim::Variable& next() const {
    if (launch_.arguments.size() == kernel_.parameters.size()) {
      fail({module_.file}, "{} has fewer parameters in PTX than in its source", kernel_.name);
    }
    return module_.variables[kernel_.parameters[launch_.arguments.size()]];
  }

  size_t buffer(const Array& array) {
    const auto is_same = [&](const Buffer& other) {
      return other.bytes.data() == array.bytes.data() && other.bytes.size() == array.bytes.size();
    };
    const size_t found = std::ranges::find_if(launch_.buffers, is_same) - launch_.buffers.begin();
    if (found == launch_.buffers.size()) {
      launch_.buffers.push_back({formatted("argument {} ({})", index_, array.name), array.bytes});
    }
    return found;
  }

  Bytes number(const std::string& text, std::optional<Elem> written,
               const sim::Variable& parameter) const {
    const Elem type = written.value_or(parameter.type.elem);
    const int width =
        written ? bits(type) : static_cast<int>(std::min<uint64_t>(parameter.bytes, 9) * 8);
    const std::optional integer = integer_in(text);
    const std::optional real = integer ? static_cast<double>(*integer) : float_in(text);
    if (!real)
      refuse("argument {} is '{}', which is neither a number nor a .npy file", index_, text);
    if (is_float(type))
      return bytes_of(sim::float_bits(text == "-0" ? -0.0 : *real, type), parameter.bytes);
    if (!written && parameter.bytes > 16) {
      refuse("argument {} is {} bytes that are passed by value; give them in a .npy file", index_,
             parameter.bytes);
    }
    if (!integer) {
      // PTX often leaves a parameter untyped. Then a number is what it looks like.
      const bool is_untyped = !written && !is_int(type) && one_of(width, 16, 32, 64);
      if (!is_untyped || text.find_first_of(".eEnN") == std::string::npos) {
        refuse("argument {} is an integer of {} bits, which {} is not", index_, width, text);
      }
      return bytes_of(sim::float_bits(*real, width == 16   ? Elem::f16
                                             : width == 32 ? Elem::f32
                                                           : Elem::f64),
                      parameter.bytes);
    }
    // Compilers declare signed parameters .u32, so either reading of the bits is allowed.
    if (*integer >= __int128_t{1} << width || *integer < -(__int128_t{1} << (width - 1))) {
      refuse("argument {} has {} bits, and {} does not fit in them", index_, width, text);
    }
    return bytes_of(*integer, parameter.bytes);
  }

  void bind_memref(const Parameter& memref, const Array& array) {
    const std::optional<Elem> type = find_elem(memref.type);
    if (!type)
      fail({module_.file}, "argument {} has elements of {}, which no array holds", index_,
           memref.type);
    const std::vector<std::string> dtypes = dtypes_for(*type);
    if (std::ranges::count(dtypes, array.dtype) == 0) {
      fail({array.name}, "argument {} has elements of {}, so the array must be of {}, not {}",
           index_, *type, dtype_name(dtypes[0]), dtype_name(array.dtype));
    }
    if (is_float(*type) && find_elem(array.format).value_or(*type) != *type) {
      fail({array.name}, "argument {} has elements of {}, and the array has {}", index_, *type,
           array.format);
    }
    const long element_bits =
        std::accumulate(memref.element_shape.begin(), memref.element_shape.end(),
                        bits(*type) == 1 ? 8L : bits(*type), std::multiplies());
    const auto held = static_cast<long>(array.bytes.size()) * 8 / std::max(element_bits, 1L);
    const std::vector<long> sizes = sizes_of(memref, array, *type);

    std::vector<long> strides = memref.strides;
    const long offset = memref.offset == Parameter::dynamic ? 0 : memref.offset;
    __int128_t last = offset, dense = 1;
    for (size_t i = sizes.size(); i-- > 0;
         dense = std::min<__int128_t>(__int128_t{strides[i]} * sizes[i], LONG_MAX)) {
      if (strides[i] == Parameter::dynamic) strides[i] = static_cast<long>(dense);
      last = std::min<__int128_t>(last + __int128_t{std::max(strides[i], 0L)} * (sizes[i] - 1),
                                  LONG_MAX - 1);
    }
    if (last >= held && std::ranges::count(sizes, 0) == 0) {
      fail({array.name}, "argument {} reaches over {} elements, and the array has {}", index_,
           static_cast<long>(last) + 1, held);
    }

    const BufferAddress address{buffer(array)};
    for (int i = 0; i < 2; ++i) next(), launch_.arguments.emplace_back(address);
    for (const std::vector<long>& values : {std::vector{offset}, sizes, strides}) {
      for (const long value : values) launch_.arguments.emplace_back(bytes_of(value, next().bytes));
    }
  }

  /// A dense memref has the shape of its array. Any other is a view of the array's elements, which
  /// must then be at least as many.
  std::vector<long> sizes_of(const Parameter& memref, const Array& array, Elem type) const {
    std::vector<long> wanted = memref.shape, given = array.shape;
    wanted.insert(wanted.end(), memref.element_shape.begin(), memref.element_shape.end());
    const bool is_packed = bits(type) > 1 && bits(type) < 8;
    if (is_packed && !given.empty()) given.back() = given.back() * 8 / bits(type);
    const bool is_static = std::ranges::count(wanted, Parameter::dynamic) == 0;
    if (is_static && (is_packed || wanted.empty() || !is_dense(memref))) return memref.shape;

    const auto fits = [](long size, long found) {
      return size == Parameter::dynamic || size == found;
    };
    if (!std::ranges::equal(wanted, given, fits)) {
      fail({array.name}, "argument {} is {}, and the array is {}", index_, shape_text(wanted),
           shape_text(given));
    }
    given.resize(memref.shape.size());
    return given;
  }

  static bool is_dense(const Parameter& memref) {
    __int128_t stride = 1;
    for (size_t i = memref.shape.size(); i-- > 0; stride *= memref.shape[i]) {
      if (!one_of(memref.strides[i], stride, Parameter::dynamic) || stride > LONG_MAX) return false;
    }
    return one_of(memref.offset, 0, Parameter::dynamic);
  }

  TensorMapRequest tensor_map(const TensorMap& map) {
    return request_tensor_map(map, buffer(map.array), index_);
  }

  const sim::Module& module_;
  const sim::Function& kernel_;
  Launch& launch_;
  size_t index_ = 0;
};

}  // namespace

void bind_arguments(const sim::Module& module, const sim::Function& kernel, const Kernel* written,
                    std::span<const Argument> arguments, Launch& launch) {
  const size_t count = written != nullptr ? written->parameters.size() : kernel.parameters.size();
  const size_t given = std::ranges::count_if(
      arguments, [](const Argument& one) { return !std::holds_alternative<Field>(one); });
  if (given != count) {
    refuse("{} takes {} argument{}, and {} {} given", kernel.name, count, count == 1 ? "" : "s",
           given, given == 1 ? "is" : "are");
  }
  Binder binder(module, kernel, launch);
  for (size_t i = 0, parameter = 0; i < arguments.size(); ++i) {
    if (const auto* field = std::get_if<Field>(&arguments[i])) {
      binder.bind_field(i, *field);
    } else {
      binder.bind(i, written != nullptr ? &written->parameters[parameter++] : nullptr,
                  arguments[i]);
    }
  }
}

}  // namespace warpmat::runner
