// The functions that the CUDA driver gives every kernel: printf and assert.
#include <cstdio>

#include "sim/instructions/instructions.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

/// Like a GPU, the simulator keeps only so much. This is for each block.
constexpr size_t most_printed = size_t{1} << 20;
constexpr int widest_field = 4096;

/// One lane's view of its arguments and of the memory that they point at.
class Caller {
 public:
  Caller(Warp& warp, int lane, std::span<const Parcel> arguments)
      : warp_(warp), lane_(lane), arguments_(arguments), memory_(warp, Space::generic) {}

  uint64_t argument(size_t index) {
    uint64_t value = 0;
    const Parcel& parcel = arguments_[index];
    std::copy_n(parcel_bytes(warp_, lane_, parcel, frame_of(warp_.threads[lane_])),
                std::min(parcel.bytes, 8U), reinterpret_cast<std::byte*>(&value));
    return value;
  }

  /// Reads the next value of a list that starts at `address`.
  template <class T>
  T next(uint64_t& address) {
    address = (address + sizeof(T) - 1) & -sizeof(T);
    T value;
    std::memcpy(&value, memory_.read(lane_, address, sizeof value), sizeof value);
    address += sizeof value;
    return value;
  }

  std::string string_at(uint64_t address) {
    std::string text;
    while (const char c = next<char>(address)) text += c;
    return text;
  }

 private:
  Warp& warp_;
  int lane_;
  std::span<const Parcel> arguments_;
  Memory memory_;
};

template <class T>
std::string printed_as(const std::string& specification, T value) {
  std::string text(std::max(std::snprintf(nullptr, 0, specification.c_str(), value), 0), ' ');
  std::snprintf(text.data(), text.size() + 1, specification.c_str(), value);
  return text;
}

/// Formats the conversion that starts `format`, which is past its '%', and removes it from there.
/// The C library sees only a specification that is rebuilt here, never the kernel's text.
std::string conversion(std::string_view& format, Caller& caller, uint64_t& list) {
  const auto take = [&](std::string_view characters) {
    const std::string_view run = format.substr(0, format.find_first_not_of(characters));
    format.remove_prefix(run.size());
    return std::string(run);
  };
  const auto number = [&] {
    const std::string digits = take("0123456789").substr(0, 9);
    const int value = !digits.empty()     ? std::stoi(digits)
                      : take("*").empty() ? 0
                                          : caller.next<int>(list);
    return value == 0 ? "" : std::to_string(std::clamp(value, -widest_field, widest_field));
  };
  std::string specification = '%' + take("-+ #0");
  specification += number();
  if (!take(".").empty()) {
    const std::string precision = number();
    if (!precision.starts_with('-')) specification += '.' + precision;
  }
  const std::string length = take("hlzjt");
  if (format.empty()) return specification;
  const char kind = format[0];
  format.remove_prefix(1);

  if (kind == '%') return "%";
  if (kind == 'c') return printed_as(specification + kind, caller.next<int>(list));
  if (kind == 'p')
    return printed_as("%#" + specification.substr(1) + "llx",
                      caller.next<unsigned long long>(list));
  if (kind == 's') {
    const auto address = caller.next<uint64_t>(list);
    return printed_as(specification + kind,
                      address == 0 ? "(null)" : caller.string_at(address).c_str());
  }
  if (one_of(kind, 'f', 'F', 'e', 'E', 'g', 'G', 'a', 'A'))
    return printed_as(specification + kind, caller.next<double>(list));
  if (!one_of(kind, 'd', 'i', 'u', 'o', 'x', 'X')) return specification + kind;
  if (one_of(length, "", "h", "hh"))
    return printed_as(specification + length + kind, caller.next<int>(list));
  return printed_as(specification + "ll" + kind, caller.next<long long>(list));
}

/// Returns the number of conversions.
int print(Caller& caller, std::string& out) {
  const std::string whole = caller.string_at(caller.argument(0));
  uint64_t list = caller.argument(1);
  int conversions = 0;
  for (std::string_view format = whole; !format.empty() && out.size() < most_printed;) {
    const char c = format[0];
    format.remove_prefix(1);
    const uint64_t before = list;
    out += c == '%' ? conversion(format, caller, list) : std::string(1, c);
    if (list != before) ++conversions;
  }
  return conversions;
}

}  // namespace

bool decode_system_call(Instruction& in, const Function& function,
                        std::span<const Parcel> arguments, std::span<const Parcel> results) {
  const std::vector given(arguments.begin(), arguments.end());
  if (function.name == "vprintf" && given.size() == 2) {
    in.build.emit([given, wanted = std::vector(results.begin(), results.end())](Warp& warp) {
      for (const int lane : LanesOf{warp.active}) {
        Caller caller(warp, lane, given);
        const int count = print(caller, warp.cluster->printed);
        if (warp.cluster->printed.size() >= most_printed) {
          warp.cluster->grid.note(
              formatted("only the first {} MiB that a block prints is kept", most_printed >> 20));
        }
        for (const Parcel& result : wanted) {
          std::copy_n(reinterpret_cast<const std::byte*>(&count), std::min(result.bytes, 4U),
                      parcel_bytes(warp, lane, result, frame_of(warp.threads[lane])));
        }
      }
    });
    return true;
  }
  if (function.name == "__assertfail" && given.size() == 5) {
    in.build.emit([given](Warp& warp) {
      Caller caller(warp, warp.first_active(), given);
      const Location source{caller.string_at(caller.argument(1)),
                            static_cast<int>(caller.argument(2))};
      warp.fault(-1, formatted("assertion `{}` failed", caller.string_at(caller.argument(0))),
                 {{source, formatted("asserted in {}", caller.string_at(caller.argument(3)))}});
    });
    return true;
  }
  return false;
}

}  // namespace warpmat::sim
