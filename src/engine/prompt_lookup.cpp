#include "engine/prompt_lookup.h"

#include <algorithm>
#include <bit>

namespace benthic {
namespace {

constexpr int kKeyTokens = 3;
constexpr int kLongestMatch = 32;
constexpr int kCandidates = 16;
// Verifying one more token costs up to about this share of a plain step on a processor.
constexpr float kWorthDrafting = 0.45F;
constexpr float kLearningRate = 0.1F;

// Matches of 3, 4 to 7, 8 to 15, 16 to 31, and 32 tokens.
int kind_of(int matched) { return static_cast<int>(std::bit_width(static_cast<unsigned>(matched))) - 2; }

size_t bucket_of(std::span<const Token> tokens, int end, size_t buckets) {
  uint64_t key = 0;
  for (const Token token : tokens.subspan(end - kKeyTokens, kKeyTokens)) key = mix_bits(key + token + 1);
  return key & (buckets - 1);
}

}  // namespace

PromptLookup::PromptLookup() : chances_{0.3F, 0.5F, 0.75F, 0.9F, 0.95F} {}

// Adds the positions before `end`. The table doubles as it fills, which costs a constant for each token.
void PromptLookup::index(std::span<const Token> tokens, int end) {
  if (std::ssize(latest_) < end) {
    latest_.assign(2 * std::bit_ceil(static_cast<size_t>(end)), 0);
    earlier_.clear();
  }
  for (int position = static_cast<int>(earlier_.size()); position < end; ++position) {
    earlier_.push_back(0);
    if (position < kKeyTokens) continue;
    int& latest = latest_[bucket_of(tokens, position, latest_.size())];
    earlier_.back() = latest;
    latest = position;
  }
}

// Looks for a longer match than the present one for the tokens before `end`.
void PromptLookup::search(std::span<const Token> tokens, int end) {
  if (end <= kKeyTokens || matched_ == kLongestMatch) return;
  index(tokens, end);
  int position = latest_[bucket_of(tokens, end, latest_.size())];
  for (int tried = 0; tried < kCandidates && position > 0; ++tried, position = earlier_[position]) {
    const int most = std::min(position, kLongestMatch);
    int length = 0;
    while (length < most && tokens[position - length - 1] == tokens[end - length - 1]) ++length;
    if (length < kKeyTokens || length <= matched_) continue;
    source_ = position;
    matched_ = length;
  }
}

void PromptLookup::score(bool right) {
  float& chance = chances_[kind_of(matched_)];
  chance += kLearningRate * ((right ? 1.0F : 0.0F) - chance);
  source_ = right ? source_ + 1 : 0;
  matched_ = right ? std::min(matched_ + 1, kLongestMatch) : 0;
}

std::vector<Token> PromptLookup::draft(std::span<const Token> tokens, int most) {
  const int size = static_cast<int>(tokens.size());
  if (seen_ == 0) seen_ = size - 1;
  while (seen_ < size) {
    if (source_ > 0) score(tokens[source_] == tokens[seen_]);
    search(tokens, ++seen_);
  }

  std::vector<Token> drafted;
  float chance = 1;
  for (int ahead = 0; source_ > 0 && ahead < most; ++ahead) {
    chance *= chances_[kind_of(std::min(matched_ + ahead, kLongestMatch))];
    if (chance < kWorthDrafting) break;
    // A source close to the end runs on into the draft itself, which continues a short cycle.
    const int from = source_ + ahead;
    const Token token = from < size ? tokens[from] : drafted[from - size];
    drafted.push_back(token);
  }
  return drafted;
}

}  // namespace benthic
