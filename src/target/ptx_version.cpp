#include "target/ptx_version.h"

#include "support/text.h"

namespace warpmat {

std::string name_of(PtxVersion version) {
  return formatted("{}.{}", version.tenths / 10, version.tenths % 10);
}

std::optional<PtxVersion> find_ptx_version(std::string_view name) {
  for (const PtxVersion version : ptx_versions) {
    if (name == name_of(version) || name == std::to_string(version.tenths)) return version;
  }
  return std::nullopt;
}

}  // namespace warpmat
