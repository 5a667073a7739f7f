#include "text/jinja/marked_text.h"

#include <algorithm>

#include "text/jinja/budget.h"

namespace benthic::jinja {

bool MarkedText::is_marked(size_t offset) const {
  const auto range = first_mark_ending_after(offset);
  return range != marks_.end() && range->begin <= offset;
}

void MarkedText::append(std::string_view bytes, bool marked) {
  Budget::check_length(size() + bytes.size());
  Budget::spend_bytes(bytes.size());
  if (marked) mark(size(), size() + bytes.size());
  bytes_ += bytes;
}

void MarkedText::append(const MarkedText& other, size_t begin, size_t end) {
  const size_t start = size();
  append(std::string_view(other.bytes_).substr(begin, end - begin));
  for (auto range = other.first_mark_ending_after(begin); range != other.marks_.end() && range->begin < end; ++range) {
    mark(start + std::max(range->begin, begin) - begin, start + std::min(range->end, end) - begin);
  }
}

MarkedText MarkedText::slice(size_t begin, size_t end) const {
  MarkedText part;
  part.append(*this, begin, end);
  return part;
}

std::vector<MarkedText::Range>::const_iterator MarkedText::first_mark_ending_after(size_t offset) const {
  return std::partition_point(marks_.begin(), marks_.end(), [&](const Range& range) { return range.end <= offset; });
}

void MarkedText::mark(size_t begin, size_t end) {
  if (begin == end) return;
  if (!marks_.empty() && marks_.back().end == begin) {
    marks_.back().end = end;
  } else {
    Budget::spend_bytes(sizeof(Range));
    marks_.push_back({begin, end});
  }
}

}  // namespace benthic::jinja
