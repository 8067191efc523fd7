#include "support/heap.h"

#include <cstdint>
#include <cstdlib>

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

namespace warpmat {

void prefer_huge_pages() {
  constexpr uintptr_t huge_page = 2 << 20, reserve = 256 * huge_page;
  // The heap next grows by the whole reserve, which it keeps, and holds large blocks too.
  mallopt(M_TOP_PAD, reserve);
  mallopt(M_TRIM_THRESHOLD, 2 * reserve);
  mallopt(M_MMAP_THRESHOLD, 16 * huge_page);
  constexpr size_t more_than_is_free = 256 << 10;
  static char* volatile kept[2];
  kept[0] = static_cast<char*>(std::malloc(more_than_is_free));
  mallopt(M_TOP_PAD, huge_page);
  if (kept[0] == nullptr) return;  // the address space is limited
  char *const unused = kept[0] + more_than_is_free, *const end = static_cast<char*>(sbrk(0));
  if (unused > end || end > unused + 2 * reserve) return;  // another allocator is at work
  // What is allocated from now on starts at a huge page.
  const size_t gap = huge_page - reinterpret_cast<uintptr_t>(unused) % huge_page;
  madvise(unused + gap, end - unused - gap, MADV_HUGEPAGE);
  kept[1] = static_cast<char*>(std::malloc(gap));
}

}  // namespace warpmat
