#include "server/cache_miss.h"

#include <fmt/core.h>

#include <algorithm>

namespace benthic {
namespace {

constexpr size_t kMostPrompts = 256;
constexpr size_t kTailTokens = 64;

Hash hash_of(std::span<const Token> tokens) { return hash_bytes(std::as_bytes(tokens)); }
Hash hash_of_tail(std::span<const Token> tokens) { return hash_of(tokens.last(std::min(tokens.size(), kTailTokens))); }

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

void SeenPrompts::add(std::span<const Token> prompt) {
  const Fingerprint added{static_cast<int>(prompt.size()), hash_of_tail(prompt), hash_of(prompt)};
  std::erase(prompts_, added);
  prompts_.push_front(added);
  if (prompts_.size() > kMostPrompts) prompts_.pop_back();
}

int SeenPrompts::longest_start_of(std::span<const Token> prompt) const {
  int longest = 0;
  for (const Fingerprint& seen : prompts_) {
    if (seen.length <= longest || seen.length > std::ssize(prompt)) continue;
    const std::span<const Token> start = prompt.first(seen.length);
    if (hash_of_tail(start) == seen.tail && hash_of(start) == seen.whole) longest = seen.length;
  }
  return longest;
}

}  // namespace benthic
