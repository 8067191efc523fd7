#include "driver/crash_guard.h"

#include <array>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <memory>
#include <mutex>

#include <llvm/Support/ErrorHandling.h>

#include "support/error.h"

namespace warpmat::driver {
namespace {

constexpr std::array signals{SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP};
constexpr size_t spare_stack_bytes = 1 << 16;

std::mutex handlers_change;
int guarded_jobs = 0;
std::array<struct sigaction, NSIG> old_actions;

struct Landing {
  sigjmp_buf place;
  std::array<char, 512> reason;
};

thread_local Landing* landing = nullptr;

void land(const char* why) {
  if (landing == nullptr) return;
  std::strncpy(landing->reason.data(), why, landing->reason.size() - 1);
  siglongjmp(landing->place, 1);
}

void on_signal(int signal, siginfo_t* details, void* context) {
  land("it is corrupt, or nested too deeply");
  // It is another thread's, and hosts such as Julia and the JVM go on after theirs.
  const struct sigaction& old = old_actions[signal];
  if ((old.sa_flags & SA_SIGINFO) != 0) return old.sa_sigaction(signal, details, context);
  if (old.sa_handler != SIG_DFL && old.sa_handler != SIG_IGN) return old.sa_handler(signal);
  sigaction(signal, &old, nullptr);
  std::raise(signal);
}

void install_handlers() {
  struct sigaction action = {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (const int signal : signals) sigaction(signal, &action, &old_actions[signal]);
  const auto on_error = [](void*, const char* why, bool) { land(why); };
  llvm::install_fatal_error_handler(on_error);
  llvm::install_bad_alloc_error_handler(on_error);
}

void remove_handlers() {
  llvm::remove_bad_alloc_error_handler();
  llvm::remove_fatal_error_handler();
  for (const int signal : signals) sigaction(signal, &old_actions[signal], nullptr);
}

/// While it lives, a crash on this thread becomes a jump to `place`.
class Guard {
 public:
  explicit Guard(Landing& place) {
    const stack_t stack{.ss_sp = spare_stack_.get(), .ss_size = spare_stack_bytes};
    sigaltstack(&stack, &old_stack_);
    landing = &place;
    const std::scoped_lock lock(handlers_change);
    if (guarded_jobs++ == 0) install_handlers();
  }

  ~Guard() {
    landing = nullptr;
    sigaltstack(&old_stack_, nullptr);
    const std::scoped_lock lock(handlers_change);
    if (--guarded_jobs == 0) remove_handlers();
  }

 private:
  std::unique_ptr<char[]> spare_stack_ = std::make_unique_for_overwrite<char[]>(spare_stack_bytes);
  stack_t old_stack_{};
};

}  // namespace

std::optional<std::string> crash_of(llvm::function_ref<void()> job) {
  Landing here{};
  const Guard guard(here);
  if (sigsetjmp(here.place, 0) != 0) return here.reason.data();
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
