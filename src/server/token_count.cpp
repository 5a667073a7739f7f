#include "server/token_count.h"

#include <algorithm>
#include <vector>

namespace benthic {
namespace {

constexpr size_t kSliceBytes = 64 << 10;
// A slice is tokenised with this much of the text on either side, whose tokens are not counted.
constexpr size_t kMarginBytes = 1 << 10;

}  // namespace

size_t count_tokens_in_slices(const Tokenizer& tokenizer, const jinja::MarkedText& text) {
  size_t count = 0;
  for (size_t begin = 0; begin < text.size(); begin += kSliceBytes) {
    const size_t before = std::min(begin, kMarginBytes);
    const jinja::MarkedText part =
        text.slice(begin - before, std::min(text.size(), begin + kSliceBytes + kMarginBytes));
    std::vector<ByteRange> literal;
    for (const auto& mark : part.marks()) literal.push_back({mark.begin, mark.end});
    const Encoding encoding = tokenizer.encode_with_offsets(part.bytes(), {.literal = literal, .add_bos = begin == 0});
    count += std::ranges::lower_bound(encoding.offsets, before + kSliceBytes) -
             std::ranges::lower_bound(encoding.offsets, before);
  }
  return count;
}

}  // namespace benthic
