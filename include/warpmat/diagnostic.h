#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace warpmat {

/// A place in the input. Lines and columns count from 1, and 0 means unknown.
struct Location {
  std::string file;
  int line = 0;
  int column = 0;
};

struct Note {
  Location where;
  std::string message;
};

/// Why something could not be done.
struct Diagnostic {
  /// What is at fault: the input or its kernel, or the caller's options and arguments.
  enum class Blame { input, request };

  Location where;
  std::string message;
  std::vector<Note> notes;
  Blame blame = Blame::input;

  /// `FILE:LINE:COL: error: message` and a line for each note, without the parts that are unknown.
  std::string text(std::string_view severity = "error") const;
};

/// A value, or the reason that there is none.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_(std::move(value)) {}
  Result(Diagnostic error) : state_(std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<T>(state_); }
  T* operator->() { return &**this; }
  const Diagnostic& error() const { return std::get<Diagnostic>(state_); }

 private:
  std::variant<T, Diagnostic> state_;
};

}  // namespace warpmat
