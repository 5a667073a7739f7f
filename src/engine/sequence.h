#pragma once

#include <algorithm>
#include <exception>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "engine/placed_inserts.h"
#include "engine/prompt_lookup.h"
#include "engine/request.h"
#include "memory/history.h"
#include "memory/sequence_state.h"

namespace benthic {

// One request on its way through the engine. It knows what its logits mean and when it is over; the scheduler knows
// where its state is and when it runs.
class Sequence {
 public:
  // Throws if the request is invalid.
  Sequence(Request request, int context, const ModelFacts& model, const VisionEncoder* encoder);

  const Request& request() const { return request_; }
  bool started() const { return started_at_.has_value(); }
  bool finished() const { return finished_; }
  // The prompt's length in the history, or 0 once a context shift has cut into it.
  int prompt_end() const { return prompt_end_; }
  bool uses_cache() const { return request_.use_cache && request_.resume_from == SavedState::none; }
  // Known tokens that have yet to go through the model.
  int remaining() const { return history.size() - state.length; }
  // Those of them that come before an image which has yet to be encoded.
  int ready() const { return std::min(remaining(), inserts.ready_after(state.length)); }
  bool awaits_image() const { return inserts.ready_after(state.length) == 0; }
  // The first token whose logits are wanted, and the first whose logits or hidden row is.
  int first_with_logits() const;
  int first_needed() const;
  // Whether a history that is wholly cached still needs the logits after its last token.
  bool needs_last_logits() const;
  // How many drafted tokens could be used.
  int draft_room() const;
  // What the constraint says must come next, as a draft of at most `most` tokens.
  std::vector<Token> expected(int most);
  // What the sampler would choose after the history, with no constraint, if its last `drafted` tokens had been sampled.
  Token choose(std::span<const float> logits, int drafted);

  // Called whenever the state has been opened.
  void start();
  // Called when `count` known tokens after state.length have been computed.
  void count_computed(int count);
  // Called when the step's draft has been verified.
  void count_draft(int accepted);
  void report_progress();
  void take_hidden(int index, std::span<const float> hidden);
  // Takes the logits after the token at `index`. After the history's last token, they add the next one or end the
  // reply.
  void take_logits(int index, std::span<const float> logits);
  bool needs_shift() const { return request_.context_shift && history.size() >= context_; }
  // The state must be closed.
  void shift();
  void finish(FinishReason reason);
  void fail(std::exception_ptr error);

  RequestId id{};
  History history;
  PlacedInserts inserts;
  Result result;

  SequenceState state;
  std::set<int> checkpoints;  // lengths at which to take one, beside the stride
  // While waiting: the running sequence that is computing a common prefix, and that prefix's length.
  const Sequence* leader = nullptr;
  int shared_length = 0;
  std::set<int> awaited;  // the lengths that other sequences have waited for this one to reach

  // The present step's work: `chunk` known tokens, then the draft.
  int chunk = 0;
  std::vector<Token> draft;
  PromptLookup lookup;
  std::optional<SequenceState> draft_state;  // in the draft model

 private:
  std::span<const float> constrained(std::span<const float> logits);
  void add_token(std::span<const float> logits);
  template <class Action>
  void guarded(const Action& action);

  Request request_;
  Sampler sampler_;
  std::vector<float> masked_logits_;
  int context_;
  int keep_ = 0;
  int prompt_end_ = 0;
  int reached_ = 0;      // the longest that the state has been
  int dropped_ = 0;      // by context shifts
  int next_logits_ = 0;  // the position that on_logits is owed next
  int next_hidden_ = 0;  // and on_hidden
  size_t next_forced_ = 0;
  bool finished_ = false;
  double submitted_at_;
  std::optional<double> started_at_;
  std::optional<double> prefilled_at_;
};

}  // namespace benthic
