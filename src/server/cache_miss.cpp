#include "server/cache_miss.h"

#include <fmt/core.h>

#include <algorithm>

namespace benthic {
namespace {

constexpr size_t kMostPrompts = 256;
constexpr size_t kTailTokens = 64;

// Of the prompt's first `length` tokens.
Hash hash_of_tail(const Prompt& prompt, size_t length) {
  return hash_bytes(std::as_bytes(std::span(prompt.tokens).first(length).last(std::min(length, kTailTokens))));
}

Hash hash_of(const Prompt& prompt, int length) {
  Hasher hasher;
  hasher.add_bytes(std::as_bytes(std::span(prompt.tokens).first(length)));
  for (const auto& [start, insert] : prompt.inserts) {
    if (start < length) hasher.add(insert.content);
  }
  return hasher.finish();
}

std::optional<MissReason> reason_for(const PromptFacts& prompt, const Result& result) {
  if (!prompt.reads_cache) return MissReason::cache_off;
  if (result.prompt_tokens < prompt.tokens) return MissReason::shifted;
  if (result.computed == 0) return std::nullopt;
  // The last token of a prompt may be computed again for its logits.
  if (result.reused + 1 < prompt.seen) return MissReason::evicted;
  if (result.diverged_at) return MissReason::diverged;
  if (result.reused == 0) return MissReason::cold;
  return std::nullopt;
}

std::string explain_divergence(const Miss& miss) {
  std::string text = fmt::format("The prompt leaves the closest cached one at token {}", *miss.diverged_at);
  if (miss.message) text += fmt::format(", in message {}", *miss.message + 1);
  if (miss.reused < *miss.diverged_at) text += fmt::format("; the model could resume only from token {}", miss.reused);
  return text + ".";
}

}  // namespace

std::optional<Miss> diagnose(const PromptFacts& prompt, const Result& result) {
  const std::optional<MissReason> reason = reason_for(prompt, result);
  if (!reason) return std::nullopt;
  Miss miss{*reason, prompt.tokens, result.reused, prompt.seen, result.diverged_at};
  if (*reason == MissReason::diverged && !prompt.boundaries.empty()) {
    miss.message = std::ranges::count_if(prompt.boundaries, [&](int start) { return start <= *miss.diverged_at; });
  }
  return miss;
}

const char* name_of(MissReason reason) {
  switch (reason) {
    case MissReason::cold:
      return "cold";
    case MissReason::diverged:
      return "diverged";
    case MissReason::evicted:
      return "evicted";
    case MissReason::shifted:
      return "shifted";
    case MissReason::cache_off:
      break;
  }
  return "cache_off";
}

std::string explain(const Miss& miss) {
  switch (miss.reason) {
    case MissReason::cold:
      return "Nothing in the cache starts as this prompt does.";
    case MissReason::diverged:
      return explain_divergence(miss);
    case MissReason::evicted:
      return fmt::format(
          "The first {} tokens had been computed before, but the cache had kept only {}. --cache-ram and --cache-disk "
          "give it more room.",
          miss.seen, miss.reused);
    case MissReason::shifted:
      return "The prompt was too long for the context, so a context shift dropped part of it.";
    case MissReason::cache_off:
      break;
  }
  return "The request asked for the whole prompt to be computed.";
}

void SeenPrompts::add(const Prompt& prompt) {
  const int length = static_cast<int>(prompt.tokens.size());
  const Fingerprint added{length, hash_of_tail(prompt, length), hash_of(prompt, length)};
  std::erase(prompts_, added);
  prompts_.push_front(added);
  if (prompts_.size() > kMostPrompts) prompts_.pop_back();
}

int SeenPrompts::longest_start_of(const Prompt& prompt) const {
  int longest = 0;
  for (const Fingerprint& seen : prompts_) {
    if (seen.length <= longest || seen.length > std::ssize(prompt.tokens)) continue;
    if (hash_of_tail(prompt, seen.length) == seen.tail && hash_of(prompt, seen.length) == seen.whole)
      longest = seen.length;
  }
  return longest;
}

}  // namespace benthic
