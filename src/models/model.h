#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/numbers.h"
#include "compute/backend.h"
#include "memory/layout.h"

namespace benthic {

// One sequence's share of a step.
struct StepRun {
  Run run;
  std::span<const Token> tokens;  // the sequence from its start, at least to the end of the run
  int outputs = 0;                // how many of the run's last tokens need a hidden row
};

struct ModelFacts {
  std::string architecture;
  int vocabulary_size = 0;
  int hidden_size = 0;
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
