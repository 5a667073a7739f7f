#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>

#include "base/numbers.h"
#include "compute/backend.h"
#include "memory/layout.h"

namespace benthic {

// Consecutive tokens whose input embeddings come from outside the vocabulary, such as an image's.
struct EmbeddedSpan {
  int start = 0;  // the index in its sequence of the first token
  int count = 0;
  int columns = 0;                // the tokens are a grid this wide, row by row; 0 if they take positions as text does
  int position = 0;               // of the first token
  std::span<const float> values;  // [count, input width]; may be empty while no run reaches into the span

  int end() const { return start + count; }
  // The position of the token that follows. A grid takes as many positions as its longer side.
  int next_position() const { return position + (columns == 0 ? count : std::max(columns, count / columns)); }
};

// One sequence's share of a step.
struct StepRun {
  Run run;
  std::span<const Token> tokens;           // the sequence from its start, at least to the end of the run
  int outputs = 0;                         // how many of the run's last tokens need a hidden row
  std::span<const EmbeddedSpan> embedded;  // all of the sequence's, in order
};

struct ModelFacts {
  std::string architecture;
  int vocabulary_size = 0;
  int hidden_size = 0;
  int input_width = 0;  // of an embedding from outside: the hidden size, and as much again for each deepstack layer
  int layers = 0;
  int trained_context = 0;
  uint64_t parameters = 0;
  uint64_t weight_bytes = 0;     // in the file
  uint64_t bytes_per_token = 0;  // the file size of the weights that decoding one token reads
};

// A family's forward pass on one back end. It holds weights and scratch rows, and nothing about any sequence.
class Model {
 public:
  virtual ~Model() = default;

  virtual const ModelFacts& facts() const = 0;
  virtual const StateLayout& layout() const = 0;

  // Enqueues one step, from Backend::begin_step on. Returns the final hidden rows that the runs asked for, in order:
  // dense, [outputs, hidden_size], and valid until the next step. Scratch rows grow to the largest step seen.
  virtual Rows forward(std::span<const StepRun> runs, const StatePools& pools) = 0;
  // Enqueues the output head: [rows, hidden_size] to [rows, vocabulary_size].
  virtual void logits(Rows hidden, Rows out) = 0;
};

}  // namespace benthic
