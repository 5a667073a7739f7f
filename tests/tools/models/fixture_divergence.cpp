// fixture_divergence MODEL FIXTURE, run in tests/: prints the mean KL divergence of a model from a fixture's logits.

#include <exception>

#include "models/checkpoints.h"

int main(int count, char** arguments) {
  if (count != 3) {
    fmt::print(stderr, "usage: fixture_divergence MODEL FIXTURE\n");
    return 2;
  }
  try {
    fmt::print("{:.1e}\n", benthic::divergence(benthic::open_checkpoint(arguments[1]), arguments[2]));
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
  return 0;
}
