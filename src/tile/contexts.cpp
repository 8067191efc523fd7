#include "tile/contexts.h"

#include <mutex>
#include <vector>

#include "tile/convert/stages.h"

namespace warpmat::tile {
namespace {

/// A context frees no type or attribute, so it retires after this much.
constexpr size_t most_wear = 1 << 20, least_wear = most_wear / 256;

struct Spares {
  std::mutex mutex;
  std::vector<ContextLease::Held> contexts;
};

/// Never destroyed, since another thread may still compile while the process ends.
Spares& spares() {
  static Spares& all = *new Spares;
  return all;
}

}  // namespace

ContextLease::ContextLease(const Source& source) {
  // Named structs and resources belong to the context, and would meet those of another file.
  const llvm::StringRef text = source.contents;
  const bool needs_own = text.count("struct") > text.count("instruct") || text.contains("resource");
  if (const std::lock_guard lock(spares().mutex); !needs_own && !spares().contexts.empty()) {
    held_ = std::move(spares().contexts.back());
    spares().contexts.pop_back();
  }
  held_.wear += needs_own ? most_wear : std::max(text.size(), least_wear);
  if (held_.context) return;
  mlir::DialectRegistry registry;
  register_dialects(registry);
  held_.context =
      std::make_unique<mlir::MLIRContext>(registry, mlir::MLIRContext::Threading::DISABLED);
  held_.context->printOpOnDiagnostic(false);
}

ContextLease::~ContextLease() {
  if (held_.wear >= most_wear) return;
  const std::lock_guard lock(spares().mutex);
  spares().contexts.push_back(std::move(held_));
}

}  // namespace warpmat::tile
