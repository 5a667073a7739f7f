#include "base/region.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"

namespace benthic {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

size_t system_page() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

}  // namespace

Region::Region(size_t bytes) : size_(bytes) {
  if (bytes == 0) return;
  const size_t length = round_up(bytes, system_page());
  const size_t slack = bytes >= kHugePage ? kHugePage : 0;
  void* mapping = length < bytes ? MAP_FAILED
                                 : mmap(nullptr, length + slack, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) {
    fail(ErrorKind::out_of_memory, "cannot reserve {} of memory; use a smaller model or context", format_bytes(bytes));
  }
  data_ = static_cast<std::byte*>(mapping);
  if (slack == 0) return;

  const size_t lead = -reinterpret_cast<uintptr_t>(mapping) % kHugePage;
  if (lead > 0) munmap(data_, lead);
  data_ += lead;
  munmap(data_ + length, slack - lead);
#ifdef MADV_HUGEPAGE
  madvise(data_, length, MADV_HUGEPAGE);
#endif
}

Region::Region(Region&& other) noexcept
    : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}

Region& Region::operator=(Region&& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  return *this;
}

Region::~Region() {
  if (data_ != nullptr) munmap(data_, size_);
}

void Region::discard(size_t offset, size_t bytes) {
  const size_t page = system_page();
  const size_t first = round_up(offset, page);
  const size_t last = (offset + bytes) / page * page;
  if (first < last) madvise(data_ + first, last - first, MADV_DONTNEED);
}

}  // namespace benthic
