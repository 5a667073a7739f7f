#include "measure/perplexity.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "base/error.h"

namespace benthic {
namespace {

// The logits file cannot tell apart the log-probabilities below this.
constexpr float kLowestCounted = -16;

// llama-perplexity drops a file's last newline, and takes the name of a control token as plain text.
std::vector<Token> tokens_of(std::string_view text, const Tokenizer& tokenizer) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  const ByteRange all{0, text.size()};
  return tokenizer.encode(text, {.literal = {&all, 1}, .add_bos = true});
}

}  // namespace

Chunks cut_into_chunks(std::string_view text, const Tokenizer& tokenizer, int context, int most_chunks,
                       std::string_view origin) {
  Chunks chunks{context, tokens_of(text, tokenizer)};
  if (chunks.count() < 2) {
    fail(ErrorKind::invalid_argument,
         "{} has {} tokens, and a context of {} needs at least {}; use a longer text or a smaller -c", origin,
         chunks.tokens.size(), context, int64_t{2} * context);
  }
  chunks.tokens.resize(static_cast<size_t>(std::min(chunks.count(), most_chunks)) * context);
  return chunks;
}

void check_vocabulary_size(const LogitsReader& base, int vocabulary_size) {
  if (base.vocabulary_size() == vocabulary_size) return;
  fail(ErrorKind::invalid_argument,
       "{} is from another vocabulary: it has {} tokens, and this model {}; save the logits of this model's original",
       base.path().string(), base.vocabulary_size(), vocabulary_size);
}

void check_same_tokens(const LogitsReader& base, std::string_view text, const Tokenizer& tokenizer) {
  // Two programs may cut a few places of one text differently, which shifts the rest. So the order does not count.
  constexpr size_t kMostJudged = 1024;
  std::vector<Token> ours = tokens_of(text, tokenizer);
  ours.resize(std::min({ours.size(), base.chunks().tokens.size(), kMostJudged}));
  std::vector<Token> theirs(base.chunks().tokens.begin(), base.chunks().tokens.begin() + std::ssize(ours));
  std::ranges::sort(ours);
  std::ranges::sort(theirs);
  std::vector<Token> both;
  std::ranges::set_intersection(ours, theirs, std::back_inserter(both));
  if (4 * both.size() >= 3 * ours.size()) return;
  fail(ErrorKind::invalid_argument,
       "{} is from another vocabulary or another text: this model cuts the text into other tokens; save the logits of "
       "this model's original on this text",
       base.path().string());
}

void Scores::add(std::span<const float> log_probabilities, std::span<const float> base, Token next) {
  losses.push_back(-log_probabilities[next]);
  if (base.empty()) return;
  base_losses.push_back(-base[next]);
  double divergence = 0;
  for (size_t token = 0; token < base.size(); ++token) {
    if (base[token] > kLowestCounted) divergence += std::exp(base[token]) * (base[token] - log_probabilities[token]);
  }
  divergences.push_back(divergence);
  const auto top = [](std::span<const float> row) { return std::ranges::max_element(row) - row.begin(); };
  same_top.push_back(top(base) == top(log_probabilities) ? 1 : 0);
}

Estimate perplexity_of(std::span<const double> losses) {
  const Estimate loss = estimate_mean(losses);
  return {std::exp(loss.value), std::exp(loss.value) * loss.error};
}

void log_softmax(std::span<const float> logits, std::span<float> out) {
  const float largest = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - largest);
  if (!std::isfinite(total)) {
    fail(ErrorKind::malformed, "the model's logits are not numbers; its weights may be damaged");
  }
  const auto log_total = static_cast<float>(std::log(total));
  for (size_t token = 0; token < logits.size(); ++token) out[token] = logits[token] - largest - log_total;
}

Scoring score_chunks(Engine& engine, const Chunks& chunks, const ScoringOptions& options) {
  Scores scores;
  Hasher hasher;
  std::vector<float> log_probabilities;
  std::vector<float> base(options.base != nullptr ? options.base->vocabulary_size() : 0);
  for (int index = 0; index < chunks.count(); ++index) {
    const std::span<const Token> chunk = chunks[index];
    Request request;
    request.prompt.assign(chunk.begin(), chunk.end() - 1);
    request.prompt.front() = options.bos.value_or(chunk.front());
    request.max_tokens = 0;
    request.use_cache = false;
    request.logits_from = chunks.first_scored();
    request.on_logits = [&](int position, std::span<const float> logits) {
      hasher.add_bytes(std::as_bytes(logits));
      log_probabilities.resize(logits.size());
      log_softmax(logits, log_probabilities);
      if (options.save != nullptr) options.save->write(log_probabilities);
      if (options.base != nullptr) options.base->read(base);
      scores.add(log_probabilities, base, chunk[position + 1]);
    };
    request.on_progress = [&](const Progress& progress) {
      const uint64_t done = static_cast<uint64_t>(index) * chunks.context + progress.done;
      if (options.on_progress) options.on_progress(done, chunks.tokens.size());
      return true;
    };
    engine.generate(std::move(request));
    BENTHIC_CHECK(scores.losses.size() == static_cast<size_t>(index + 1) * chunks.scored());
    if (options.on_chunk) options.on_chunk(index + 1, scores);
  }
  return {std::move(scores), hasher.finish()};
}

}  // namespace benthic
