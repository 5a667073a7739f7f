#include "engine/runner.h"

#include <algorithm>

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

std::span<const float> Runner::logits(std::span<const float* const> hidden) {
  const double start = seconds_now();
  const int count = static_cast<int>(hidden.size());
  for (size_t row = 0; row < hidden.size(); ++row) {
    backend_.upload(*head_in_, row * hidden_size_ * sizeof(float), std::as_bytes(std::span(hidden[row], hidden_size_)));
  }
  model_.logits({head_in_.get(), 0, count, hidden_size_, hidden_size_},
                {head_out_.get(), 0, count, vocabulary_size_, vocabulary_size_});
  const std::span<float> rows = first_values(logits_, hidden.size() * vocabulary_size_);
  backend_.download(*head_out_, 0, std::as_writable_bytes(rows));
  backend_.finish();
  seconds_ += seconds_now() - start;
  return rows;
}

}  // namespace benthic
