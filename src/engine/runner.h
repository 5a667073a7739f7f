#pragma once

#include <memory>
#include <span>
#include <vector>

#include "memory/sequence_state.h"
#include "models/model.h"

namespace benthic {

// The next tokens of one sequence, for which pages have been reserved.
struct Piece {
  const SequenceState* state = nullptr;
  std::span<const Token> tokens;  // from the sequence's start
  int count = 0;
  int outputs = 1;  // how many of the last tokens need a hidden row
  bool tentative = false;
  std::span<const EmbeddedSpan> embedded;
  // How many of the last outputs will be asked for their logits. If they are few, those come with the same wait.
  int with_logits = 0;
};

// Takes sequences through a model, and brings the results to the host.
class Runner {
 public:
  Runner(Model& model, Backend& backend, const StatePools& pools);

  int hidden_size() const { return hidden_size_; }
  int vocabulary_size() const { return vocabulary_size_; }
  double seconds() const { return seconds_; }

  // The pieces' hidden rows, in order, valid until the next call.
  std::span<const float> forward(std::span<const Piece> pieces);
  // How many tokens of each piece of the last call count, if any piece was tentative.
  void commit(std::span<const int> kept);

  // Calls use(index, logits) for each hidden row, in order. Only a few rows of logits exist at a time.
  template <class Use>
  void for_each_logits(std::span<const float* const> hidden, const Use& use) {
    for (size_t first = 0; first < hidden.size(); first += head_rows_) {
      const auto batch = hidden.subspan(first, std::min(head_rows_, hidden.size() - first));
      const std::span<const float> rows = logits(batch);
      for (size_t row = 0; row < batch.size(); ++row) {
        use(first + row, rows.subspan(row * vocabulary_size_, vocabulary_size_));
      }
    }
  }

 private:
  void enqueue_head(size_t count);
  void enqueue_expected_logits(std::span<const Piece> pieces, Rows hidden);
  std::span<const float> logits(std::span<const float* const> hidden);

  Model& model_;
  Backend& backend_;
  const StatePools& pools_;
  const int hidden_size_;
  const int vocabulary_size_;
  const size_t head_rows_;
  std::unique_ptr<Buffer> head_in_;   // [head_rows_, hidden_size_]
  std::unique_ptr<Buffer> head_out_;  // [head_rows_, vocabulary_size_]
  std::vector<std::span<const Unit>> tables_;
  std::vector<StepRun> runs_;
  std::vector<float> hidden_;
  std::vector<float> logits_;
  std::vector<const float*> expected_;  // the hidden rows whose logits came with the last step
  bool tentative_ = false;
  double seconds_ = 0;
};

}  // namespace benthic
