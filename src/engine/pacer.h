#pragma once

namespace benthic {

// Sizes prefill chunks so that running streams are not kept waiting. It learns from the steps that it is told of.
class Pacer {
 public:
  explicit Pacer(double step_seconds) : step_seconds_(step_seconds) {}

  // How many prompt tokens, starting at this depth, may join a step that decodes `decodes` tokens.
  int allowance(int decodes, int depth) const;
  // `depth` is that of the step's deepest prompt token.
  void record(int decodes, int prompt_tokens, int depth, double seconds);

 private:
  double step_seconds_;
  double decode_seconds_ = 0;  // of a usual step without prefill
  double token_seconds_ = 0;   // in the last step with prefill; 0 before there is one
  int depth_ = 0;              // of that step
};

}  // namespace benthic
