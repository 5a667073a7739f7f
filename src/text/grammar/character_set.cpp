#include "text/grammar/character_set.h"

#include <algorithm>
#include <utility>

namespace benthic::grammar {
namespace {

constexpr char32_t before_surrogates = 0xD7FF;
constexpr char32_t after_surrogates = 0xE000;

}  // namespace

CharacterSet::CharacterSet(std::vector<Range> ranges) {
  const auto append = [&](char32_t first, char32_t last) {
    if (first > last) return;
    if (!ranges_.empty() && first <= ranges_.back().last + 1) {
      ranges_.back().last = std::max(ranges_.back().last, last);
    } else {
      ranges_.push_back({first, last});
    }
  };
  std::ranges::sort(ranges);
  for (const Range& range : ranges) append(range.first, std::min(range.last, before_surrogates));
  for (const Range& range : ranges) append(std::max(range.first, after_surrogates), std::min(range.last, highest));
}

CharacterSet CharacterSet::of(std::string_view ascii) {
  std::vector<Range> ranges;
  for (const char32_t character : ascii) ranges.push_back({character, character});
  return CharacterSet(std::move(ranges));
}

const CharacterSet& CharacterSet::everything() {
  static const CharacterSet all(0, highest);
  return all;
}

uint32_t CharacterSet::size() const {
  uint32_t count = 0;
  for (const Range& range : ranges_) count += range.last - range.first + 1;
  return count;
}

CharacterSet::Coverage CharacterSet::coverage(char32_t first, char32_t last) const {
  const auto range = std::ranges::lower_bound(ranges_, first, {}, &Range::last);
  if (range == ranges_.end() || range->first > last) return Coverage::none;
  return range->first <= first && range->last >= last ? Coverage::all : Coverage::some;
}

CharacterSet CharacterSet::operator|(const CharacterSet& other) const {
  std::vector<Range> ranges = ranges_;
  ranges.insert(ranges.end(), other.ranges_.begin(), other.ranges_.end());
  return CharacterSet(std::move(ranges));
}

CharacterSet CharacterSet::operator&(const CharacterSet& other) const {
  CharacterSet common;
  auto left = ranges_.begin();
  auto right = other.ranges_.begin();
  while (left != ranges_.end() && right != other.ranges_.end()) {
    const Range overlap{std::max(left->first, right->first), std::min(left->last, right->last)};
    if (overlap.first <= overlap.last) common.ranges_.push_back(overlap);
    ++(left->last < right->last ? left : right);
  }
  return common;
}

CharacterSet CharacterSet::operator~() const {
  std::vector<Range> gaps;
  gaps.reserve(ranges_.size() + 1);
  char32_t next = 0;
  for (const Range& range : ranges_) {
    if (range.first > next) gaps.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  gaps.push_back({next, highest});
  return CharacterSet(std::move(gaps));
}

}  // namespace benthic::grammar
