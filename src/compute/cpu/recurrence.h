#pragma once

#include <span>
#include <vector>

#include "compute/cpu/context.h"

namespace benthic::cpu {

// The last `length` rows of an op's input. They form a ring: token i has row i mod length.
struct History {
  float* row(int slot, int index) const;

  StateStore store;
  int length;
  int width;
};

// The row of `in` for the token that is `back` before that of `row`: in the step, in the history, or zeros.
const float* row_before(const Step& step, const Rows& in, const History& history, int row, int back);

// The ops that advance recurrent state. A tentative run leaves the state alone and notes its inputs in a journal, from
// which commit() replays only the recurrence.
class Recurrence {
 public:
  explicit Recurrence(Context& context) : context_(context) {}

  void begin_step();
  void commit(std::span<const int> kept);

  // Adds the step's rows to a history.
  void remember(const Rows& in, const History& history);
  void convolve(const Convolution& op);
  void delta_net(const DeltaNet& op);

 private:
  struct NotedRows {
    int run;
    History history;
    size_t rows;  // in journal_
  };

  // What the delta rule needs of one run, as places in an array of floats.
  struct DeltaInputs {
    int run;
    StateStore state;
    int key_heads;
    int heads;
    int head_size;
    size_t keys;    // [key head][token][key, query], of unit length
    size_t rates;   // [token][decays, betas][head]
    size_t values;  // [token][head][channel]; in the journal only
  };

  void prepare_token(const DeltaNet& op, const DeltaInputs& inputs, int token, float* floats) const;
  DeltaTask make_task(const DeltaInputs& inputs, const float* floats, int head) const;
  void note(const DeltaNet& op, DeltaInputs inputs, const float* floats);

  Context& context_;
  Scratch prepared_;
  std::vector<DeltaInputs> prepared_runs_;
  std::vector<float> journal_;
  std::vector<NotedRows> noted_rows_;
  std::vector<DeltaInputs> noted_deltas_;
};

}  // namespace benthic::cpu
