#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/half.h"
#include "base/numbers.h"

// The tiny random checkpoints that tools/make_model_fixtures.py writes. Each is a safetensors folder with a byte-level
// tokenizer of 288 tokens and a ChatML template.

namespace benthic {

inline std::filesystem::path model_fixture(std::string_view name) {
  return std::filesystem::path("fixtures/models") / name;
}

// Sorted.
inline std::vector<std::string> model_fixture_names() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(model_fixture(""))) {
    if (entry.is_directory()) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

// A fixture's name, as GoogleTest accepts it for a parameter.
inline std::string as_test_name(std::string name) {
  std::ranges::replace(name, '-', '_');
  return name;
}

// What transformers predicts after each token of one sequence.
struct ExpectedLogits {
  std::vector<Token> tokens;
  int vocabulary_size = 0;
  std::vector<float> logits;  // [tokens, vocabulary_size], each row shifted by a constant
};

inline ExpectedLogits expected_logits(std::string_view name, const std::string& stem = "expected") {
  std::ifstream file(model_fixture(name) / (stem + ".bin"), std::ios::binary);
  const auto read = [&]<class Item>(std::vector<Item> items) {
    file.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(items.size() * sizeof(Item)));
    if (!file) fail(ErrorKind::io, "cannot read {}.bin of the fixture {}", stem, name);
    return items;
  };
  const std::vector<int32_t> sizes = read(std::vector<int32_t>(2));
  ExpectedLogits expected{read(std::vector<Token>(sizes[0])), sizes[1]};
  for (const uint16_t half : read(std::vector<uint16_t>(expected.tokens.size() * sizes[1]))) {
    expected.logits.push_back(half_to_float(half));
  }
  return expected;
}

// The mean over the tokens of KL(expected, logits).
inline double mean_divergence(const ExpectedLogits& expected, std::span<const float> logits) {
  BENTHIC_CHECK(logits.size() == expected.logits.size());
  const int size = expected.vocabulary_size;
  double total = 0;
  for (size_t start = 0; start < logits.size(); start += size) {
    const float* wanted = &expected.logits[start];
    const float* found = &logits[start];
    double wanted_sum = 0;
    double found_sum = 0;
    double weighted_difference = 0;
    for (int token = 0; token < size; ++token) {
      const double weight = std::exp(double{wanted[token]});
      wanted_sum += weight;
      found_sum += std::exp(double{found[token]});
      weighted_difference += weight * (double{wanted[token]} - found[token]);
    }
    total += weighted_difference / wanted_sum + std::log(found_sum / wanted_sum);
  }
  return total / static_cast<double>(expected.tokens.size());
}

}  // namespace benthic
