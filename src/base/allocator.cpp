#include "base/allocator.h"

#include <malloc.h>

namespace benthic {

void return_large_blocks_when_freed() {
#ifdef M_MMAP_THRESHOLD
  constexpr int kLargeBlock = 8 << 20;
  mallopt(M_MMAP_THRESHOLD, kLargeBlock);
  mallopt(M_TRIM_THRESHOLD, 2 * kLargeBlock);
#endif
}

}  // namespace benthic
