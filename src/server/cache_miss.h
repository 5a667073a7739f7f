#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>

#include "base/hash.h"
#include "chat/prompt.h"
#include "engine/request.h"

// Why a prompt was computed instead of being reused.
namespace benthic {

enum class MissReason {
  cold,       // nothing in the cache starts as it does
  diverged,   // the closest cached prompt goes on differently
  evicted,    // more of it had been computed, and is gone
  shifted,    // a context shift dropped some of it
  cache_off,  // the request asked for every token to be computed
};

struct Miss {
  MissReason reason = MissReason::cold;
  int prompt_tokens = 0;
  int reused = 0;
  int seen = 0;  // the length of the longest earlier prompt that this one starts with
  std::optional<int> diverged_at;
  std::optional<int> message;  // how many messages end before that token
};

// What is known of a prompt before it is submitted.
struct PromptFacts {
  int tokens = 0;
  std::span<const int> boundaries;
  int seen = 0;
  bool reads_cache = true;
};

// Nothing if the prompt only extends what was there.
std::optional<Miss> diagnose(const PromptFacts& prompt, const Result& result);
const char* name_of(MissReason reason);
std::string explain(const Miss& miss);

// Recognises the latest prompts at the start of a new one, without holding their tokens.
class SeenPrompts {
 public:
  void add(const Prompt& prompt);
  // The length of the longest one that `prompt` starts with, or 0.
  int longest_start_of(const Prompt& prompt) const;

 private:
  struct Fingerprint {
    int length = 0;
    Hash tail;   // of the last few tokens, which is enough to rule out most
    Hash whole;  // with the images, whose tokens are all alike

    bool operator==(const Fingerprint&) const = default;
  };

  std::deque<Fingerprint> prompts_;  // newest first
};

}  // namespace benthic
