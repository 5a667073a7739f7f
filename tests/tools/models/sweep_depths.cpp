// sweep_depths MODEL DEVICE SWEEPS DEPTH...
// Decodes one token at each depth on a Vulkan device, over seeded random keys and values, and prints the hash of each
// sweep's logits as soon as it has it.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "base/hash.h"
#include "compute/vulkan/vulkan_backend.h"
#include "models/registry.h"
#include "support/model_runner.h"

using namespace benthic;

int main(int count, char** arguments) {
  if (count < 5) return 2;
  std::vector<int> depths;
  for (int index = 4; index < count; ++index) depths.push_back(std::stoi(arguments[index]));
  const std::unique_ptr<Backend> backend = make_vulkan_backend({.device = std::stoi(arguments[2])});
  const std::unique_ptr<Model> model = load_model(open_checkpoint(arguments[1]), *backend);
  std::vector<Token> tokens(std::ranges::max(depths) + 1);
  for (size_t index = 0; index < tokens.size(); ++index) tokens[index] = static_cast<Token>(mix_bits(index) % 256);

  for (int sweep = 0; sweep < std::stoi(arguments[3]); ++sweep) {
    ModelRunner runner(*model, *backend, static_cast<int>(tokens.size()));
    runner.fill_random(1);
    Hasher hasher;
    for (const int depth : depths) {
      const std::vector<float> logits = runner.step({runner.run(0, tokens, depth, 1, 1)});
      if (!std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); })) return 1;
      hasher.add_bytes(std::as_bytes(std::span(logits)));
    }
    fmt::print("{}\n", hasher.finish().hex());
    std::fflush(stdout);
  }
}
