#include "engine/drafter.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "compute/failure.h"

namespace benthic {
namespace {

// Models with one tokenizer may pad their embeddings to different sizes.
constexpr int kMostPadding = 512;
// Always read, whatever the allowance, so that a sequence which has caught up stays so.
constexpr int kFreeBacklog = 32;

// The next length at which the state must be kept. A model that can be rewound has none.
int next_checkpoint(const StateLayout& layout, const Sequence& sequence, int length) {
  const auto next = sequence.checkpoints.upper_bound(length);
  const bool stops = !is_rewindable(layout) && sequence.uses_cache() && next != sequence.checkpoints.end();
  return stops ? *next : std::numeric_limits<int>::max();
}

}  // namespace

Drafter::Drafter(Model& model, Backend& backend, const MemoryOptions& memory, int target_vocabulary_size)
    : backend_(backend),
      memory_(backend, model.layout(), memory),
      runner_(model, backend, memory_.pools().buffers()),
      padded_logits_(target_vocabulary_size, -std::numeric_limits<float>::infinity()) {
  if (std::abs(runner_.vocabulary_size() - target_vocabulary_size) > kMostPadding) {
    fail(ErrorKind::invalid_argument,
         "the draft model has {} tokens and the main model {}; choose a draft model with the same tokenizer",
         runner_.vocabulary_size(), target_vocabulary_size);
  }
}

void Drafter::close(Sequence& sequence) {
  if (!sequence.draft_state) return;
  memory_.close(*sequence.draft_state, sequence.history);
  sequence.draft_state.reset();
  memory_.trim();
}

// One step, whose tokens come off the allowance. Returns whether a checkpoint cut it short for some sequence.
bool Drafter::read_backlog(std::span<const DraftOrder> orders, int& allowance) {
  std::vector<Piece> pieces;
  std::vector<Sequence*> readers;
  for (const auto& [sequence, most] : orders) {
    const History& history = sequence->history;
    std::optional<SequenceState>& state = sequence->draft_state;
    if (!state)
      state = sequence->uses_cache() ? memory_.open_cached(history, history.size() - 1) : memory_.open_empty();
    if (!state) continue;

    const int end = std::min(history.size(), next_checkpoint(memory_.layout(), *sequence, state->length));
    const int count = std::min(end - state->length, std::max(allowance, kFreeBacklog));
    const auto is_foreign = [&](Token token) { return token >= runner_.vocabulary_size(); };
    if (count == 0 || std::ranges::any_of(std::span(history.tokens).subspan(state->length, count), is_foreign))
      continue;
    if (!memory_.reserve(*state, state->length + count)) continue;
    allowance = std::max(0, allowance - count);
    pieces.push_back({&*state, history.tokens, count});
    readers.push_back(sequence);
  }

  bool was_cut_short = false;
  const float* row = runner_.forward(pieces).data();
  for (size_t index = 0; index < pieces.size(); ++index, row += runner_.hidden_size()) {
    Sequence& sequence = *readers[index];
    SequenceState& state = *sequence.draft_state;
    const int checkpoint = next_checkpoint(memory_.layout(), sequence, state.length);
    state.hidden.assign(row, row + runner_.hidden_size());
    memory_.advance(state, sequence.history, pieces[index].count);
    if (state.length != checkpoint) continue;
    memory_.checkpoint(state, sequence.history);
    memory_.trim();
    was_cut_short = was_cut_short || state.length < sequence.history.size();
  }
  return was_cut_short;
}

// The request's own sampler draws the token, with the random number that the main model will use at that position.
// Returns whether the draft goes on.
bool Drafter::extend(Trial& trial, std::span<const float> logits) {
  Sequence& sequence = *trial.sequence;
  std::copy_n(logits.begin(), std::min(logits.size(), padded_logits_.size()), padded_logits_.begin());
  const Token token = sequence.choose(padded_logits_, static_cast<int>(sequence.draft.size()));
  const float least = sequence.request().speculation.min_probability;
  if (least > 0 && std::exp(log_probabilities(logits, token, 0).chosen) < least) return false;
  sequence.draft.push_back(token);
  sequence.history.tokens.push_back(token);
  return std::ssize(sequence.draft) < trial.most;
}

void Drafter::run_trials(std::vector<Trial>& trials) {
  std::vector<Trial*> going;
  std::vector<const float*> rows;
  for (Trial& trial : trials) {
    going.push_back(&trial);
    rows.push_back(trial.state.hidden.data());
  }
  while (!going.empty()) {
    std::vector<Trial*> next;
    runner_.for_each_logits(rows, [&](size_t index, std::span<const float> logits) {
      if (extend(*going[index], logits)) next.push_back(going[index]);
    });
    going = std::move(next);

    std::vector<Piece> pieces;
    for (const Trial* trial : going) {
      pieces.push_back(
          {.state = &trial->state, .tokens = trial->sequence->history.tokens, .count = 1, .with_logits = 1});
    }
    const float* hidden = runner_.forward(pieces).data();
    rows.clear();
    for (Trial* trial : going) {
      rows.push_back(hidden + rows.size() * runner_.hidden_size());
      ++trial->state.length;
    }
  }
}

void Drafter::end_trials(std::vector<Trial>& trials) {
  for (Trial& trial : trials) {
    Sequence& sequence = *trial.sequence;
    memory_.drop_trial(trial.state, *sequence.draft_state);
    sequence.history.tokens.resize(sequence.draft_state->length);
  }
}

void Drafter::draft_or_throw(std::span<const DraftOrder> orders, int allowance) {
  while (read_backlog(orders, allowance) && allowance > 0) {
  }
  std::vector<Trial> trials;
  for (const auto& [sequence, most] : orders) {
    std::optional<SequenceState>& state = sequence->draft_state;
    if (!state || state->length < sequence->history.size()) continue;
    if (auto trial = memory_.open_trial(*state, state->length + most)) {
      trials.push_back({sequence, most, std::move(*trial)});
    }
  }
  try {
    run_trials(trials);
  } catch (...) {
    end_trials(trials);
    throw;
  }
  end_trials(trials);
}

void Drafter::draft(std::span<const DraftOrder> orders, int allowance) {
  if (is_set_aside_) return;
  try {
    draft_or_throw(orders, allowance);
  } catch (const DeviceError&) {
    throw;
  } catch (const Error& error) {
    backend_.finish();
    for (const DraftOrder& order : orders) order.sequence->draft.clear();
    // One request's sampling may allow only tokens that the draft model lacks.
    if (error.kind() == ErrorKind::invalid_argument) return;
    is_set_aside_ = true;
    notice("going on without the draft model, which failed: {}", error.what());
  }
}

}  // namespace benthic
