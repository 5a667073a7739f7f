#include "memory/history.h"

#include <algorithm>
#include <utility>

namespace benthic {

Element History::at(int index) const {
  Element element{tokens[index], {}};
  if (const auto found = contents.find(index); found != contents.end()) element.content = found->second;
  // Everything is matched from the start, so salting the first element separates whole histories.
  if (index == 0 && salt != Hash{}) element.content = Hasher().add(salt).add(element.content).finish();
  return element;
}

std::vector<Element> History::elements(int first, int end) const {
  std::vector<Element> result;
  result.reserve(end - first);
  for (int index = first; index < end; ++index) result.push_back(at(index));
  return result;
}

int History::match(int first, std::span<const Element> others) const {
  const int most = std::min(size() - first, static_cast<int>(others.size()));
  int count = 0;
  while (count < most && at(first + count) == others[count]) ++count;
  return count;
}

int History::common_prefix(const History& other) const {
  if (salt != other.salt) return 0;
  int length = static_cast<int>(std::ranges::mismatch(tokens, other.tokens).in1 - tokens.begin());
  const auto [ours, theirs] = std::ranges::mismatch(contents, other.contents);
  if (ours != contents.end()) length = std::min(length, ours->first);
  if (theirs != other.contents.end()) length = std::min(length, theirs->first);
  return length;
}

void History::erase(int first, int count) {
  tokens.erase(tokens.begin() + first, tokens.begin() + first + count);
  std::map<int, Hash> kept;
  for (const auto& [index, content] : contents) {
    if (index < first) kept[index] = content;
    if (index >= first + count) kept[index - count] = content;
  }
  contents = std::move(kept);
}

}  // namespace benthic
