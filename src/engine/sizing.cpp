#include "engine/sizing.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/log.h"
#include "models/model.h"

namespace benthic {
namespace {

void check_range(int value, int least, const char* name) {
  if (value >= least && value <= kMostTokens) return;
  fail(ErrorKind::invalid_argument, "{} is {}; it must be from {} to {}", name, value, least, kMostTokens);
}

}  // namespace

void check_batch_tokens(int tokens) { check_range(tokens, 1, "the batch size"); }

uint64_t sequence_bytes(const StateLayout& layout, int tokens, int batch_tokens) {
  return peak_sequence_bytes(layout, tokens, batch_tokens);
}

Sizing choose_sizing(const Model& model, const EngineOptions& options, uint64_t available) {
  check_range(options.context, 0, "the context");
  check_batch_tokens(options.batch_tokens);
  check_range(options.max_sequences, 1, "the number of sequences");
  check_range(options.checkpoint_stride, 1, "the checkpoint stride");

  const auto bytes_of = [&](const Model* one, int tokens) {
    return one == nullptr ? 0 : sequence_bytes(one->layout(), tokens, options.batch_tokens);
  };
  const auto bytes_for = [&](int tokens) { return bytes_of(&model, tokens) + bytes_of(options.draft_model, tokens); };
  const uint64_t budget = options.memory_budget > 0 ? options.memory_budget : available / 5 * 4;
  const int trained = std::clamp(model.facts().trained_context, 1, kMostTokens);
  const int wanted = round_up(options.context > 0 ? options.context : trained, kPageTokens);
  int context = wanted;
  while (context > 0 && bytes_for(context) > budget) context -= kPageTokens;

  if (context == 0) {
    fail(ErrorKind::out_of_memory, "even a context of {} tokens needs {}, and {} is free; use a smaller model",
         kPageTokens, format_bytes(bytes_for(kPageTokens)), format_bytes(budget));
  }
  if (options.context > 0 && context < wanted) {
    fail(ErrorKind::out_of_memory, "a context of {} tokens needs {}, and {} is free; use -c {} or less", wanted,
         format_bytes(bytes_for(wanted)), format_bytes(budget), context);
  }
  if (options.context > trained) {
    notice("a context of {} tokens is beyond the {} that this model was trained on; replies may suffer", context,
           trained);
  }

  // A draft model gets one context, and its share of what is left over.
  const uint64_t cache = std::min(budget, options.cache_budget.value_or(std::max(budget / 4, 2 * bytes_for(context))));
  const uint64_t draft_context = bytes_of(options.draft_model, context);
  const double draft_share =
      static_cast<double>(draft_context) / static_cast<double>(std::max<uint64_t>(bytes_for(context), 1));
  const auto share_of = [&](uint64_t bytes) { return static_cast<uint64_t>(static_cast<double>(bytes) * draft_share); };
  const uint64_t draft_budget = draft_context + share_of(budget - bytes_for(context));

  Sizing sizing{context, {budget - draft_budget, cache - share_of(cache), model.facts().hidden_size, options.tier}};
  if (options.draft_model != nullptr) {
    sizing.draft_memory = {draft_budget, share_of(cache), options.draft_model->facts().hidden_size};
  }
  return sizing;
}

}  // namespace benthic
