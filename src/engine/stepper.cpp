#include "engine/stepper.h"

#include <algorithm>

#include "base/system.h"

namespace benthic {
namespace {

int draft_size(const Sequence& sequence) { return static_cast<int>(sequence.draft.size()); }
int chunk_end(const Sequence& sequence) { return sequence.state.length + sequence.chunk; }
int draft_end(const Sequence& sequence) { return chunk_end(sequence) + draft_size(sequence); }

// The rows from here to the draft's end get logits.
int first_logits_row(const Sequence& sequence, int first_output) {
  return std::clamp(sequence.first_with_logits(), first_output, draft_end(sequence));
}

}  // namespace

Stepper::Stepper(Model& model, Backend& backend, StateManager& memory)
    : memory_(memory), runner_(model, backend, memory.pools().buffers()) {}

void Stepper::run(std::span<Sequence* const> sequences) {
  works_.clear();
  for (Sequence* sequence : sequences) {
    // The chunk's last row is always taken, because a checkpoint keeps it.
    const int first_output =
        std::min(std::max(sequence->first_needed(), sequence->state.length), chunk_end(*sequence) - 1);
    works_.push_back({sequence, first_output, sequence->state.hidden.data()});
  }
  compute();

  const double start = seconds_now() - runner_.seconds();
  for (Sequence* sequence : sequences) sequence->count_computed(sequence->chunk);
  deliver_logits();
  sampling_seconds_ += seconds_now() - runner_.seconds() - start;

  keep_results();
}

void Stepper::compute() {
  std::vector<Piece> pieces;
  for (const Work& work : works_) {
    Sequence& sequence = *work.sequence;
    if (sequence.chunk == 0) continue;
    const int end = draft_end(sequence);
    const int with_logits = end - first_logits_row(sequence, work.first_output);
    // The model reads a sequence's tokens from one array, so the draft joins the history while it runs.
    std::vector<Token>& tokens = sequence.history.tokens;
    tokens.insert(tokens.end(), sequence.draft.begin(), sequence.draft.end());
    pieces.push_back({&sequence.state, tokens, sequence.chunk + draft_size(sequence), end - work.first_output,
                      !sequence.draft.empty(), sequence.inserts.spans(), with_logits});
    tokens_computed_ += pieces.back().count;
  }
  const float* hidden = runner_.forward(pieces).data();

  auto piece = pieces.begin();
  for (Work& work : works_) {
    Sequence& sequence = *work.sequence;
    if (sequence.chunk == 0) continue;
    sequence.history.tokens.resize(sequence.history.size() - draft_size(sequence));
    work.hidden = hidden;
    hidden += static_cast<size_t>((piece++)->outputs) * runner_.hidden_size();
  }
}

const float* Stepper::hidden_row(const Work& work, int index) const {
  return work.hidden + static_cast<size_t>(index - work.first_output) * runner_.hidden_size();
}

void Stepper::deliver_logits() {
  std::vector<LogitsRow> rows;
  std::vector<const float*> hidden;
  for (Work& work : works_) {
    Sequence& sequence = *work.sequence;
    for (int index = work.first_output; index < chunk_end(sequence); ++index) {
      sequence.take_hidden(index, {hidden_row(work, index), static_cast<size_t>(runner_.hidden_size())});
    }
    if (sequence.finished()) continue;
    if (sequence.chunk == 0 && !sequence.needs_last_logits()) {
      sequence.take_logits(work.first_output, {});
      continue;
    }
    for (int index = first_logits_row(sequence, work.first_output); index < draft_end(sequence); ++index) {
      rows.push_back({&work, index});
      hidden.push_back(hidden_row(work, index));
    }
  }
  runner_.for_each_logits(hidden, [&](size_t row, std::span<const float> logits) { deliver(rows[row], logits); });
}

void Stepper::deliver(const LogitsRow& row, std::span<const float> logits) {
  Work& work = *row.work;
  Sequence& sequence = *work.sequence;
  if (row.index >= chunk_end(sequence)) {
    work.verifying =
        work.verifying && !sequence.finished() && sequence.history.tokens.back() == sequence.draft[work.accepted];
    if (!work.verifying) return;
    ++work.accepted;
  }
  sequence.take_logits(row.index, logits);
}

void Stepper::keep_results() {
  std::vector<int> kept;
  for (const Work& work : works_) {
    if (work.sequence->chunk > 0) kept.push_back(work.sequence->chunk + work.accepted);
  }
  runner_.commit(kept);

  for (const Work& work : works_) {
    Sequence& sequence = *work.sequence;
    if (sequence.chunk == 0) continue;
    const float* last = hidden_row(work, chunk_end(sequence) + work.accepted - 1);
    sequence.state.hidden.assign(last, last + runner_.hidden_size());
    sequence.count_draft(work.accepted);
    memory_.advance(sequence.state, sequence.history, sequence.chunk + work.accepted);
    sequence.inserts.release_before(sequence.state.length);
  }
}

}  // namespace benthic
