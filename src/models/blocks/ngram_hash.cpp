#include "models/blocks/ngram_hash.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "models/settings.h"

namespace benthic {
namespace {

constexpr int kLongestNgram = 8;
constexpr int kMostHeadsPerOrder = 128;
constexpr int64_t kMostRows = int64_t{1} << 40;

std::vector<int64_t> read_list(const Metadata& settings, std::string_view key, int count, int64_t lowest,
                               int64_t highest) {
  std::vector<int64_t> list = settings.integers(key);
  if (std::ssize(list) != count) {
    fail_as_inconsistent(settings,
                         fmt::format("{} has {} entries, but ple.ngram_size and ple.heads_per_ngram call for {}", key,
                                     list.size(), count));
  }
  for (const int64_t entry : list) {
    if (entry < lowest || entry > highest) {
      fail_as_inconsistent(settings,
                           fmt::format("{} holds {}, which is not between {} and {}", key, entry, lowest, highest));
    }
  }
  return list;
}

}  // namespace

NgramHash::NgramHash(const Metadata& settings)
    : heads_per_order_(read_count(settings, "ple.heads_per_ngram", kMostHeadsPerOrder)),
      reset_(static_cast<Token>(settings.integer_between("ple.eos_token_id", 0, std::numeric_limits<Token>::max()))) {
  const auto longest = static_cast<int>(settings.integer_between("ple.ngram_size", 2, kLongestNgram));
  const int count = (longest - 1) * heads_per_order_;
  multipliers_ = read_list(settings, "ple.layer_multipliers", longest, 0, std::numeric_limits<int64_t>::max());
  sizes_ = read_list(settings, "ple.head_vocab_sizes", count, 1, kMostRows);
  offsets_ = read_list(settings, "ple.head_offsets", count, 0, kMostRows);
  for (int head = 0; head < count; ++head) table_rows_ = std::max(table_rows_, offsets_[head] + sizes_[head]);
}

void NgramHash::find_rows(std::span<const Token> tokens, int index, std::span<int64_t> rows) const {
  uint64_t hash = static_cast<uint64_t>(tokens[index]) * multipliers_[0];
  bool cut_off = false;
  int head = 0;
  for (int back = 1; back < order(); ++back) {
    cut_off = cut_off || back > index || tokens[index - back] == reset_;
    hash ^= static_cast<uint64_t>(cut_off ? reset_ : tokens[index - back]) * multipliers_[back];
    for (; head < back * heads_per_order_; ++head) {
      rows[head] = offsets_[head] + static_cast<int64_t>(hash % sizes_[head]);
    }
  }
}

}  // namespace benthic
