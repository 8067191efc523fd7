#pragma once

#include <cstdlib>
#include <memory>
#include <new>

namespace warpmat::sim {

/// Zeros, of which only the pages in use take memory.
template <class T>
class Zeros {
 public:
  Zeros() = default;
  explicit Zeros(size_t count) : items_(static_cast<T*>(std::calloc(count + 1, sizeof(T)))) {
    if (items_ == nullptr) throw std::bad_alloc();
  }
  T* data() const { return items_.get(); }

 private:
  struct Free {
    void operator()(T* items) const { std::free(items); }
  };
  std::unique_ptr<T, Free> items_;
};

}  // namespace warpmat::sim
