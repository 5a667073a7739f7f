#include "measure/perplexity.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <limits>
#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "cli/model_flags.h"
#include "cli/progress_bar.h"
#include "compute/cpu/cpu_backend.h"
#include "measure/output_path.h"
#include "models/registry.h"
#include "text/text_file.h"

namespace benthic {
namespace {

struct PerplexityFlags {
  std::filesystem::path text;
  std::filesystem::path logits;
  int chunks = -1;
  bool divergence = false;
};

PerplexityFlags parse_flags(CommandLine& line, const RuntimeOptions& options) {
  PerplexityFlags flags;
  line.option("-f,--file", flags.text, "The text to score");
  line.option("--chunks", flags.chunks, "The most chunks to score (default: all)").at_least(-1);
  line.option("--save-all-logits,--kl-divergence-base", flags.logits,
              "The logits file: read with --kl-divergence, and otherwise written");
  line.flag("--kl-divergence", flags.divergence, "Compare with the logits file, on the tokens that it holds");
  line.footer("-c is the length of a chunk (default: 512).");
  line.parse();

  if (flags.chunks == 0) fail(ErrorKind::invalid_argument, "--chunks 0 leaves nothing to score; -1 means all");
  if (flags.chunks < 0) flags.chunks = std::numeric_limits<int>::max();
  if (options.engine.context < kShortestChunk) {
    fail(ErrorKind::invalid_argument, "-c {} leaves no token to score; it must be at least {}", options.engine.context,
         kShortestChunk);
  }
  if (flags.divergence && flags.logits.empty()) {
    fail(ErrorKind::invalid_argument, "--kl-divergence needs a logits file; name it with --kl-divergence-base");
  }
  if (!flags.divergence && flags.text.empty()) fail(ErrorKind::invalid_argument, "name the text to score with -f");
  return flags;
}

void print_chunk(int chunks_done, const Scores& scores) {
  erase_progress_bar();
  fmt::print("[{}] PPL {:.4f}", chunks_done, perplexity_of(scores.losses).value);
  if (!scores.divergences.empty()) {
    fmt::print(", KLD {:.6f}, same top {:.2f}%", mean(scores.divergences), 100 * mean(scores.same_top));
  }
  fmt::print("\n");
  std::fflush(stdout);
}

}  // namespace

int perplexity_command(CommandLine& line) {
  ModelFlags model(line, ModelFlags::Use::scoring);
  int& context = model.options.engine.context;
  context = 512;
  const PerplexityFlags flags = parse_flags(line, model.options);
  const Package package = model.open();
  const Tokenizer& tokenizer = package.tokenizer;
  const int vocabulary_size = plan_model(package.checkpoint, *make_cpu_backend({.threads = 1})).facts.vocabulary_size;

  Chunks chunks;
  ScoringOptions options{.bos = tokenizer.adds_bos() ? tokenizer.bos() : std::nullopt, .on_chunk = print_chunk};
  std::optional<LogitsReader> base;
  std::optional<LogitsWriter> save;
  if (flags.divergence) {
    options.base = &base.emplace(flags.logits);
    check_vocabulary_size(*base, vocabulary_size);
    if (!flags.text.empty()) check_same_tokens(*base, read_text_file(flags.text), tokenizer);
    chunks = base->chunks();
    if (line.given("-c") && context != chunks.context) {
      notice("-c {} is ignored, since {} has chunks of {}", context, flags.logits.string(), chunks.context);
    }
    context = chunks.context;
    chunks.tokens.resize(static_cast<size_t>(std::min(chunks.count(), flags.chunks)) * context);
  } else {
    refuse_overwriting(flags.logits, flags.text);
    refuse_overwriting(flags.logits, package.checkpoint);
    chunks = cut_into_chunks(read_text_file(flags.text), tokenizer, context, flags.chunks, flags.text.string());
    if (!flags.logits.empty()) options.save = &save.emplace(flags.logits, chunks, vocabulary_size);
  }

  const std::unique_ptr<Runtime> runtime = model.load(package);
  ProgressBar bar(fmt::format("{} chunks of {}", chunks.count(), context), ProgressUnit::tokens);
  options.on_progress = [&bar](uint64_t done, uint64_t total) { bar.update(done, total); };
  const Scoring scoring = score_chunks(runtime->engine(), chunks, options);
  bar.finish();
  if (save) save->commit();

  if (base) fmt::print("\n{}\n", divergence_report(scoring.scores));
  const Estimate perplexity = perplexity_of(scoring.scores.losses);
  fmt::print("Logits hash: {}\n", scoring.logits_hash.hex());
  fmt::print("Final estimate: PPL = {:.4f} +/- {:.5f}\n", perplexity.value, perplexity.error);
  return 0;
}

}  // namespace benthic
