#pragma once

#include <exception>
#include <type_traits>
#include <utility>

#include "support/text.h"
#include "warpmat/diagnostic.h"

namespace warpmat {

/// How a failure travels inside warpmat; the public API hands it out as a `Result`. LLVM and MLIR
/// are built without exceptions, so it must never be thrown through one of their frames.
class Error : public std::exception {
 public:
  explicit Error(Diagnostic reason) : diagnostic(std::move(reason)) {}
  const char* what() const noexcept override { return diagnostic.message.c_str(); }

  Diagnostic diagnostic;
};

/// Reports a fault in the input or its kernel.
template <class... Args>
[[noreturn]] void fail(const Location& where, fmt::format_string<Args...> format,
                       Args&&... arguments) {
  throw Error({.where = where, .message = formatted(format, std::forward<Args>(arguments)...)});
}

/// Reports a wrong option or argument.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... arguments) {
  throw Error({.message = formatted(format, std::forward<Args>(arguments)...),
               .blame = Diagnostic::Blame::request});
}

/// Runs `job`, and returns its value or its failure.
template <class Job>
Result<std::invoke_result_t<Job>> attempt(Job&& job) {
  try {
    return std::forward<Job>(job)();
  } catch (Error& error) {
    return std::move(error.diagnostic);
  } catch (const std::bad_alloc&) {
    return Diagnostic{.message = "out of memory"};
  } catch (const std::exception& fault) {
    return Diagnostic{.message = std::string("a fault in warpmat itself: ") + fault.what()};
  }
}

/// The value of a result, for callers that let failures travel on.
template <class T>
T value_of(Result<T> result) {
  if (!result) throw Error(result.error());
  return std::move(*result);
}

/// A program's exit status, and the C API's.
inline int status_of(const Diagnostic& failure) {
  return failure.blame == Diagnostic::Blame::request ? 2 : 1;
}

}  // namespace warpmat
