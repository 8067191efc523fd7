#include "driver/crash_guard.h"

#include <array>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <mutex>

#include <llvm/Support/ErrorHandling.h>

#include "support/error.h"

namespace warpmat::driver {
namespace {

constexpr std::array signals{SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP};

std::mutex one_at_a_time;
std::array<struct sigaction, signals.size()> old_actions;
std::array<char, 1 << 16> spare_stack;
std::array<char, 512> reason;
thread_local sigjmp_buf* landing = nullptr;

void restore_actions() {
  for (size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &old_actions[i], nullptr);
}

void land(const char* why) {
  if (landing == nullptr) return;
  std::strncpy(reason.data(), why, reason.size() - 1);
  siglongjmp(*landing, 1);
}

void on_signal(int signal) {
  land("it is corrupt, or nested too deeply");
  restore_actions();  // it is another thread's crash
  std::raise(signal);
}

/// While it lives, a crash on this thread becomes a jump to `place`.
class Handlers {
 public:
  explicit Handlers(sigjmp_buf& place) {
    const stack_t stack{.ss_sp = spare_stack.data(), .ss_size = spare_stack.size()};
    sigaltstack(&stack, &old_stack_);
    struct sigaction action = {};
    action.sa_handler = on_signal;
    action.sa_flags = SA_ONSTACK | SA_NODEFER;
    for (size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &action, &old_actions[i]);
    const auto on_error = [](void*, const char* why, bool) { land(why); };
    llvm::install_fatal_error_handler(on_error);
    llvm::install_bad_alloc_error_handler(on_error);
    landing = &place;
  }

  ~Handlers() {
    landing = nullptr;
    llvm::remove_bad_alloc_error_handler();
    llvm::remove_fatal_error_handler();
    restore_actions();
    sigaltstack(&old_stack_, nullptr);
  }

 private:
  std::lock_guard<std::mutex> lock_{one_at_a_time};
  stack_t old_stack_{};
};

}  // namespace

std::optional<std::string> crash_of(llvm::function_ref<void()> job) {
  sigjmp_buf place;
  const Handlers handlers(place);
  if (sigsetjmp(place, 0) != 0) return reason.data();
  try {
    job();
  } catch (const Error&) {
    throw;
  } catch (const std::exception&) {
    return "it asks for too much memory";
  }
  return std::nullopt;
}

}  // namespace warpmat::driver
