#pragma once

namespace warpmat {

/// Asks for the heap in huge pages. A compile touches most pages once, and their faults take a
/// fifth of its time. It changes how the whole process allocates, so it is for programs, not
/// libraries.
void prefer_huge_pages();

}  // namespace warpmat
