#include "engine/runner.h"

#include <algorithm>
#include <utility>

#include "base/system.h"

namespace benthic {
namespace {

// Enough rows that the output head is not bound by reading its weights, and more while they stay within 16 MiB.
size_t head_rows_for(int vocabulary_size) {
  const size_t fitting = (size_t{16} << 20) / (vocabulary_size * sizeof(float));
  return std::clamp<size_t>(fitting / 32 * 32, 32, 256);
}

// Grows and never shrinks, so that steps of varying size do not clear the same memory again.
std::span<float> first_values(std::vector<float>& values, size_t count) {
  if (values.size() < count) values.resize(count);
  return std::span(values).first(count);
}

}  // namespace

Runner::Runner(Model& model, Backend& backend, const StatePools& pools)
    : model_(model),
      backend_(backend),
      pools_(pools),
      hidden_size_(model.facts().hidden_size),
      vocabulary_size_(model.facts().vocabulary_size),
      head_rows_(head_rows_for(vocabulary_size_)),
      head_in_(backend.allocate(head_rows_ * hidden_size_ * sizeof(float))),
      head_out_(backend.allocate(head_rows_ * vocabulary_size_ * sizeof(float))) {}

std::span<const float> Runner::forward(std::span<const Piece> pieces) {
  tentative_ = false;
  expected_.clear();
  if (pieces.empty()) return {};
  const size_t groups = pools_.pages.size();
  tables_.resize(pieces.size() * groups);
  runs_.clear();
  size_t outputs = 0;
  for (const Piece& piece : pieces) {
    const SequenceState& state = *piece.state;
    const auto tables = std::span(tables_).subspan(runs_.size() * groups, groups);
    std::ranges::copy(state.pages, tables.begin());
    const bool tentative = piece.tentative && state.slot != kNoUnit;
    const Run run{state.length, piece.count, tables, std::max(state.slot, 0), tentative};
    runs_.push_back({run, piece.tokens, piece.outputs, piece.embedded});
    outputs += piece.outputs;
    tentative_ = tentative_ || tentative;
  }

  const std::span<float> hidden = first_values(hidden_, outputs * hidden_size_);
  const double start = seconds_now();
  const Rows rows = model_.forward(runs_, pools_);
  backend_.download(*rows.buffer, rows.offset * sizeof(float), std::as_writable_bytes(hidden));
  enqueue_expected_logits(pieces, rows);
  backend_.finish();
  seconds_ += seconds_now() - start;
  return hidden;
}

void Runner::commit(std::span<const int> kept) {
  if (!tentative_) return;
  const double start = seconds_now();
  backend_.commit(kept);
  backend_.finish();
  seconds_ += seconds_now() - start;
}

// From the first rows of head_in_ to those of logits_.
void Runner::enqueue_head(size_t count) {
  const int rows = static_cast<int>(count);
  model_.logits({head_in_.get(), 0, rows, hidden_size_, hidden_size_},
                {head_out_.get(), 0, rows, vocabulary_size_, vocabulary_size_});
  backend_.download(*head_out_, 0, std::as_writable_bytes(first_values(logits_, count * vocabulary_size_)));
}

void Runner::enqueue_expected_logits(std::span<const Piece> pieces, Rows hidden) {
  size_t count = 0;
  for (const Piece& piece : pieces) count += piece.with_logits;
  if (count == 0 || count > head_rows_) return;
  const size_t row_bytes = hidden_size_ * sizeof(float);
  size_t end = 0;
  for (const Piece& piece : pieces) {
    end += piece.outputs;
    const size_t first = end - piece.with_logits;
    if (first == end) continue;
    backend_.copy_bytes(*hidden.buffer, hidden.offset * sizeof(float) + first * row_bytes, *head_in_,
                        expected_.size() * row_bytes, piece.with_logits * row_bytes);
    for (size_t row = first; row < end; ++row) expected_.push_back(&hidden_[row * hidden_size_]);
  }
  enqueue_head(count);
}

std::span<const float> Runner::logits(std::span<const float* const> hidden) {
  const std::span<const float> rows = first_values(logits_, hidden.size() * vocabulary_size_);
  if (std::ranges::equal(hidden, std::exchange(expected_, {}))) return rows;
  const double start = seconds_now();
  for (size_t row = 0; row < hidden.size(); ++row) {
    backend_.upload(*head_in_, row * hidden_size_ * sizeof(float), std::as_bytes(std::span(hidden[row], hidden_size_)));
  }
  enqueue_head(hidden.size());
  backend_.finish();
  seconds_ += seconds_now() - start;
  return rows;
}

}  // namespace benthic
