#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/numbers.h"
#include "engine/insert.h"
#include "engine/sampler.h"

namespace benthic {

class Constraint;

enum class RequestId : uint64_t {};
// A sequence's state that the engine holds, apart from its cache, until Engine::release.
enum class SavedState : uint64_t { none = 0 };

enum class FinishReason {
  stop_token,
  max_tokens,
  context_full,
  stopped,  // a callback returned false
  cancelled,
  error,
};

struct Result {
  FinishReason reason = FinishReason::max_tokens;
  std::exception_ptr error;   // with FinishReason::error
  std::vector<Token> tokens;  // sampled, without the stop token
  std::optional<Token> stop_token;

  int prompt_tokens = 0;
  int reused = 0;      // prompt tokens whose state was there already
  int computed = 0;    // prompt tokens that went through the model
  int recomputed = 0;  // tokens that went through it again, after a context shift or a pause
  // Set if the closest cached prompt goes on differently: the index of the first token that differs.
  std::optional<int> diverged_at;
  bool truncated = false;  // a context shift dropped tokens
  int images_encoded = 0;
  int drafted = 0;
  int drafts_accepted = 0;
  SavedState saved = SavedState::none;

  double queue_seconds = 0;    // from submission to the start of work
  double prefill_seconds = 0;  // from there to the prompt's last logits
  double image_seconds = 0;    // the part of that in encoding its images
  double decode_seconds = 0;   // from there to the end
};

struct Progress {
  int total = 0;
  int reused = 0;
  int done = 0;  // reused or computed
  double seconds = 0;
};

// Drafts change the speed and never the output.
struct Speculation {
  bool lookup = true;       // draft from earlier text in the history
  bool draft_model = true;  // if the engine has one
  int min_tokens = 0;       // a shorter draft is dropped
  int max_tokens = 16;
  float min_probability = 0.75F;  // the draft model stops at a token that it is less sure of
};

struct Request {
  // The whole history. The engine works out what it already has.
  std::vector<Token> prompt;
  // Images and other embeddings, in the place of some of those tokens.
  Inserts inserts;
  // Indices in the prompt at which a message starts. Windows and recurrent state are checkpointed there.
  std::vector<int> boundaries;
  // Decoded after the prompt, one a step and with their logits, before any sampling. The prompt may then be empty.
  std::vector<Token> forced;

  SamplingOptions sampling;
  std::vector<Token> stop_tokens;
  int max_tokens = std::numeric_limits<int>::max();  // to sample; 0 only computes the prompt and the forced tokens
  Speculation speculation;
  std::shared_ptr<Constraint> constraint;  // it has state, so it serves this request alone
  // Work that nobody waits for: it runs only while no other request does, and ends as cancelled when one comes.
  bool when_idle = false;

  // When the history fills the context, keep its first `keep` tokens (-1 is the prompt), drop the older half of the
  // rest and go on. A prompt that is too long is cut in the same way, instead of being refused.
  bool context_shift = false;
  int keep = 0;

  bool use_cache = true;   // false neither reads the cache nor adds to it
  std::string cache_salt;  // requests with different salts share nothing
  // Start from this state, without the cache. If it is gone, or is not a prefix of the prompt, the prompt is computed
  // and Result::reused says so.
  SavedState resume_from = SavedState::none;
  bool save_state = false;  // return the state after the last computed token in Result::saved

  // Callbacks run on the thread that steps the engine, and may call only its submit() and cancel(). An exception from
  // one ends this request alone, with FinishReason::error.

  // When work starts, after each chunk of the prompt, and in each step of waiting for an image. False ends the request.
  std::function<bool(const Progress&)> on_progress;
  // Each sampled token but a stop token, with the raw logits that it was drawn from. False ends the request.
  std::function<bool(Token, std::span<const float> logits)> on_token;
  // The raw logits that follow the token at each position from `logits_from` on, once each and in order, whether the
  // token is of the prompt, forced or sampled. Positions count tokens that a context shift dropped.
  std::function<void(int position, std::span<const float> logits)> on_logits;
  int logits_from = 0;
  // The final hidden row of each prompt token from `hidden_from` on, once each and in order.
  std::function<void(int position, std::span<const float> hidden)> on_hidden;
  int hidden_from = 0;
  // Exactly once, last. It must not throw.
  std::function<void(const Result&)> on_finish;
};

}  // namespace benthic
