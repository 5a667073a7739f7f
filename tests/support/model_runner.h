#pragma once

#include <algorithm>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "models/model.h"

// Drives a model without the engine.

namespace benthic {

// Pages and a slot for each of a few sequences, none of which is ever given back.
class ModelRunner {
 public:
  ModelRunner(Model& model, Backend& backend, int longest, int sequences = 1)
      : model_(model), backend_(backend), pages_(sequences) {
    const StateLayout& layout = model.layout();
    const int pages_each = divide_up(longest, kPageTokens);
    for (const PageGroup& group : layout.groups) {
      pools_.pages.push_back(allocate(group.page_bytes, pages_each * sequences, group.parts));
    }
    if (layout.slot_bytes > 0) pools_.slots = allocate(layout.slot_bytes, sequences, layout.slot_parts);
    for (int sequence = 0; sequence < sequences; ++sequence) {
      // In falling order, so that a page's number is not its place in the sequence.
      pages_[sequence].resize(pages_each);
      std::iota(pages_[sequence].rbegin(), pages_[sequence].rend(), sequence * pages_each);
      tables_.emplace_back(layout.groups.size(), pages_[sequence]);
    }
  }

  StepRun run(int sequence, std::span<const Token> tokens, int start, int count, int outputs) const {
    return {{.start = start, .count = count, .pages = tables_[sequence], .slot = sequence}, tokens, outputs};
  }

  // Stands in for computing the first sequence to its full length.
  void fill_random(uint64_t seed) {
    for (KvStore store : model_.layout().kv_stores) {
      store.pool = pools_.pages[store.group];
      backend_.fill_random(store, pages_[0], ++seed);
    }
  }

  // The logits of the outputs that the runs ask for.
  std::vector<float> step(const std::vector<StepRun>& runs) {
    const Rows hidden = model_.forward(runs, pools_);
    const int vocabulary = model_.facts().vocabulary_size;
    std::vector<float> logits(static_cast<size_t>(hidden.count) * vocabulary);
    std::unique_ptr<Buffer> buffer;
    if (hidden.count > 0) {
      buffer = backend_.allocate(logits.size() * sizeof(float));
      model_.logits(hidden, {buffer.get(), 0, hidden.count, vocabulary, vocabulary});
      backend_.download(*buffer, 0, std::as_writable_bytes(std::span(logits)));
    }
    backend_.finish();
    return logits;
  }

 private:
  Buffer* allocate(size_t unit_bytes, int units, std::span<const LayerPart> parts) {
    return buffers_.emplace_back(backend_.allocate_pool(unit_bytes, units, parts)).get();
  }

  Model& model_;
  Backend& backend_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
  StatePools pools_;
  std::vector<std::vector<int32_t>> pages_;
  std::vector<std::vector<std::span<const int32_t>>> tables_;
};

// The logits after every token of one sequence, computed `chunk` tokens at a time.
inline std::vector<float> all_logits(Model& model, Backend& backend, std::span<const Token> tokens, int chunk = 100) {
  const int length = static_cast<int>(tokens.size());
  ModelRunner runner(model, backend, length);
  std::vector<float> logits;
  for (int start = 0; start < length; start += chunk) {
    const int count = std::min(chunk, length - start);
    const std::vector<float> part = runner.step({runner.run(0, tokens, start, count, count)});
    logits.insert(logits.end(), part.begin(), part.end());
  }
  return logits;
}

}  // namespace benthic
