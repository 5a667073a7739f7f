#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "engine/engine.h"
#include "measure/logits_file.h"
#include "measure/statistics.h"
#include "text/tokenizer.h"

// Perplexity and KL divergence, by llama-perplexity's method.

namespace benthic {

// Cuts a whole text into at most `most_chunks` chunks. Throws, naming `origin`, if it would not fill two.
Chunks cut_into_chunks(std::string_view text, const Tokenizer& tokenizer, int context, int most_chunks,
                       std::string_view origin);

// These throw if a logits file is from another vocabulary. Only the text can show that of one with the same size.
void check_vocabulary_size(const LogitsReader& base, int vocabulary_size);
void check_same_tokens(const LogitsReader& base, std::string_view text, const Tokenizer& tokenizer);

// One value for each token scored so far.
struct Scores {
  std::vector<double> losses;  // -log p of the token that came next
  // The rest are filled only beside a base model.
  std::vector<double> base_losses;
  std::vector<double> divergences;
  std::vector<double> same_top;  // 1 where both models like the same token best, otherwise 0

  // Scores one token. `base` may be empty.
  void add(std::span<const float> log_probabilities, std::span<const float> base, Token next);
};

Estimate perplexity_of(std::span<const double> losses);

// Throws if the logits are not numbers.
void log_softmax(std::span<const float> logits, std::span<float> out);

struct ScoringOptions {
  std::optional<Token> bos;  // takes the place of each chunk's first token
  LogitsWriter* save = nullptr;
  LogitsReader* base = nullptr;
  std::function<void(uint64_t done, uint64_t total)> on_progress;  // in tokens
  std::function<void(int chunks_done, const Scores&)> on_chunk;
};

struct Scoring {
  Scores scores;
  Hash logits_hash;  // of every scored row of raw float logits, in order
};

Scoring score_chunks(Engine& engine, const Chunks& chunks, const ScoringOptions& options);

// The comparison with the base model, with llama-perplexity's labels.
std::string divergence_report(const Scores& scores);

}  // namespace benthic
