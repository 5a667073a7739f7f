#pragma once

#include <cstddef>

namespace benthic {

// Zeroed, page-aligned memory that is committed when first touched, in huge pages where the system has them.
class Region {
 public:
  Region() = default;
  explicit Region(size_t bytes);
  Region(Region&& other) noexcept;
  Region& operator=(Region&& other) noexcept;
  ~Region();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

  // Gives the whole system pages inside a range back. The range's contents are unspecified afterwards.
  void discard(size_t offset, size_t bytes);

 private:
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace benthic
