#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace benthic::jinja {

// UTF-8 text that remembers which of its bytes came from a message. Only unmarked bytes may spell control tokens.
class MarkedText {
 public:
  struct Range {
    size_t begin = 0;
    size_t end = 0;
    bool operator==(const Range&) const = default;
  };

  MarkedText() = default;
  explicit MarkedText(std::string_view bytes, bool marked = false) { append(bytes, marked); }

  const std::string& bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  // In order; none is empty, and no two touch.
  std::span<const Range> marks() const { return marks_; }
  bool is_marked(size_t offset) const;

  void append(std::string_view bytes, bool marked = false);
  void append(const MarkedText& other) { append(other, 0, other.size()); }
  void append(const MarkedText& other, size_t begin, size_t end);
  MarkedText slice(size_t begin, size_t end) const;

 private:
  std::vector<Range>::const_iterator first_mark_ending_after(size_t offset) const;
  void mark(size_t begin, size_t end);

  std::string bytes_;
  std::vector<Range> marks_;
};

}  // namespace benthic::jinja
