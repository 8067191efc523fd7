#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace warpmat {

/// A list of at most `capacity` values that lives in place, so that tables of it need no start-up.
template <class T, size_t capacity>
class Few {
 public:
  constexpr Few() = default;
  constexpr Few(std::initializer_list<T> items) {
    for (const T& item : items) push_back(item);
  }

  constexpr void push_back(const T& item) { items_.at(size_++) = item; }
  constexpr size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr const T& operator[](size_t index) const { return items_[index]; }
  constexpr const T* begin() const { return items_.data(); }
  constexpr const T* end() const { return items_.data() + size_; }
  constexpr bool operator==(const Few&) const = default;

 private:
  std::array<T, capacity> items_{};
  uint8_t size_ = 0;
};

/// Whether `value` equals any of the `options`.
template <class T, class... Options>
constexpr bool one_of(const T& value, const Options&... options) {
  return ((value == options) || ...);
}

}  // namespace warpmat
