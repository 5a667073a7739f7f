#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compute/cpu/cpu_backend.h"
#include "engine/engine.h"
#include "models/registry.h"
#include "support/fixtures.h"
#include "support/model_runner.h"

namespace benthic {

inline constexpr int kFixtureVocabulary = 288;
inline constexpr uint64_t kAmpleMemory = uint64_t{256} << 20;

// One fixture for each kind of state: dense, window beside dense, window alone, recurrent, sparse.
inline const std::vector<std::string> kKindsOfModel = {"llama", "gemma3", "mistral", "qwen35", "qwen4exp"};

inline std::string fixture_test_name(const testing::TestParamInfo<std::string>& info) {
  return as_test_name(info.param);
}

inline std::vector<Token> random_tokens(int count, uint64_t seed) {
  std::vector<Token> tokens;
  for (int index = 0; index < count; ++index) {
    tokens.push_back(static_cast<Token>(mix_bits(mix_bits(seed + 1) + index) % kFixtureVocabulary));
  }
  return tokens;
}

inline std::vector<Token> joined(std::vector<Token> first, const std::vector<Token>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline std::vector<Token> first_of(std::vector<Token> tokens, size_t count) {
  tokens.resize(count);
  return tokens;
}

inline Request request_for(std::vector<Token> prompt, int max_tokens) {
  Request request;
  request.prompt = std::move(prompt);
  request.max_tokens = max_tokens;
  return request;
}

// For tests that count steps.
inline Request without_drafts(Request request) {
  request.speculation.max_tokens = 0;
  return request;
}

// Allows so few tokens that even a random model repeats itself, and drafts are sometimes right and sometimes wrong.
inline SamplingOptions repetitive_sampling(uint64_t seed, float temperature = 1) {
  SamplingOptions sampling{.temperature = temperature, .seed = seed};
  for (Token token = 2; token < kFixtureVocabulary; ++token) {
    sampling.logit_bias.push_back({token, -std::numeric_limits<float>::infinity()});
  }
  return sampling;
}

// Steps do not depend on the clock.
inline EngineOptions test_options() { return {.context = 1024, .step_seconds = 0, .memory_budget = kAmpleMemory}; }

// A request, and everything that came of it.
struct Recording {
  Request request;  // as it was before it was submitted
  RequestId id{};
  std::vector<std::pair<int, std::vector<float>>> logits;  // by position
  std::optional<Result> result;

  std::vector<Token> history() const { return joined(joined(request.prompt, request.forced), result->tokens); }
};

// Records the logits from `logits_from` on, or else from the prompt's last token on.
inline std::shared_ptr<Recording> record(Engine& engine, Request request, std::optional<int> logits_from = {}) {
  auto recording = std::make_shared<Recording>();
  request.logits_from = logits_from.value_or(std::max(0, static_cast<int>(request.prompt.size()) - 1));
  recording->request = request;
  request.on_logits = [recording](int position, std::span<const float> logits) {
    recording->logits.emplace_back(position, std::vector(logits.begin(), logits.end()));
  };
  request.on_finish = [recording](const Result& result) {
    EXPECT_FALSE(recording->result);
    recording->result = result;
  };
  recording->id = engine.submit(std::move(request));
  return recording;
}

inline void drain(Engine& engine) {
  while (engine.step()) {
  }
}

inline std::shared_ptr<Recording> record_to_end(Engine& engine, Request request, std::optional<int> logits_from = {}) {
  auto recording = record(engine, std::move(request), logits_from);
  drain(engine);
  return recording;
}

// Whether the logits are the bytes of `cold`, which has a row for each position, with none missing or repeated, and
// whether the tokens are what a sampler draws from `cold`.
inline testing::AssertionResult agrees_with(const Recording& recording, const std::vector<float>& cold) {
  if (!recording.result) return testing::AssertionFailure() << "the request never ended";
  const Result& result = *recording.result;
  if (result.error) std::rethrow_exception(result.error);
  const auto row = [&](size_t position) {
    return std::span(cold).subspan(position * kFixtureVocabulary, kFixtureVocabulary);
  };

  int next = recording.request.logits_from;
  for (const auto& [position, logits] : recording.logits) {
    if (position != next++) return testing::AssertionFailure() << "position " << position << " is out of order";
    if (std::memcmp(logits.data(), row(position).data(), row(position).size_bytes()) == 0) continue;
    return testing::AssertionFailure() << "the logits at " << position << " differ";
  }
  const std::vector<Token> history = recording.history();
  const int last_is_computed = result.tokens.empty() || result.stop_token;
  if (result.reason != FinishReason::cancelled && next != std::ssize(history) - 1 + last_is_computed) {
    return testing::AssertionFailure() << "the logits end at " << next << " of " << history.size();
  }

  Sampler sampler(recording.request.sampling, kFixtureVocabulary);
  for (size_t drawn = 0; drawn < result.tokens.size(); ++drawn) {
    const size_t length = history.size() - result.tokens.size() + drawn;
    if (sampler.sample(row(length - 1), {std::span(history).first(length), drawn}) == result.tokens[drawn]) continue;
    return testing::AssertionFailure() << "token " << drawn << " of the reply differs";
  }
  return testing::AssertionSuccess();
}

// A fixture on a back end of its own.
struct Rig {
  explicit Rig(const std::string& name, const CpuOptions& cpu = {.threads = 1}, const ModelOptions& options = {})
      : Rig(name, make_cpu_backend(cpu), options) {}
  Rig(const std::string& name, std::unique_ptr<Backend> given, const ModelOptions& options)
      : backend(std::move(given)), model(load_model(open_checkpoint(model_fixture(name)), *backend, options)) {}

  std::unique_ptr<Engine> engine(const EngineOptions& options = test_options()) const {
    return std::make_unique<Engine>(*model, *backend, options);
  }
  // Computed alone, from nothing, without an engine.
  std::vector<float> cold_logits(const std::vector<Token>& tokens) const {
    return all_logits(*model, *backend, tokens);
  }
  testing::AssertionResult agrees_with_cold(const Recording& recording) const {
    return agrees_with(recording, recording.result ? cold_logits(recording.history()) : std::vector<float>());
  }

  std::unique_ptr<Backend> backend;
  std::unique_ptr<Model> model;
};

}  // namespace benthic
