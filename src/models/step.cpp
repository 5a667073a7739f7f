#include "models/step.h"

#include <algorithm>

#include "base/error.h"

namespace benthic {

void Step::begin(std::span<const StepRun> runs, const StatePools& pools) {
  BENTHIC_CHECK(!runs.empty() && pools.pages.size() == layout_.groups.size());
  scratch_.reset();
  runs_ = runs;
  pools_ = &pools;
  tokens_ = 0;
  outputs_ = 0;
  backend_runs_.clear();
  for (const StepRun& part : runs) {
    BENTHIC_CHECK(part.run.start >= 0 && part.run.count > 0 && part.outputs >= 0 && part.outputs <= part.run.count);
    BENTHIC_CHECK(static_cast<size_t>(part.run.start) + part.run.count <= part.tokens.size());
    backend_runs_.push_back(part.run);
    tokens_ += part.run.count;
    outputs_ += part.outputs;
  }
  backend_.begin_step(backend_runs_);
}

Rows Step::upload(std::span<const float> values, int width) {
  const Rows rows = scratch_.take(static_cast<int>(values.size() / width), width);
  backend_.upload(*rows.buffer, rows.offset * sizeof(float), std::as_bytes(values));
  return rows;
}

KvStore Step::bind(KvStore store) const {
  store.pool = pools_->pages[store.group];
  store.page_bytes = layout_.groups[store.group].page_bytes;
  return store;
}

StateStore Step::bind(StateStore store) const {
  store.pool = pools_->slots;
  store.slot_bytes = layout_.slot_bytes;
  return store;
}

bool Step::skip_to_outputs(std::initializer_list<Rows*> live) {
  if (outputs_ == tokens_) return true;
  // Backend::commit refers to the runs of the last begin_step, so with a tentative one they must stay as they are.
  if (outputs_ > 0 && std::ranges::any_of(backend_runs_, &Run::tentative)) return true;

  for (Rows* rows : live) {
    if (*rows) *rows = outputs(*rows);
  }
  tokens_ = outputs_;
  if (outputs_ == 0) return false;

  backend_runs_.clear();
  for (const StepRun& part : runs_) {
    if (part.outputs == 0) continue;
    Run& run = backend_runs_.emplace_back(part.run);
    run.start += run.count - part.outputs;
    run.count = part.outputs;
  }
  backend_.begin_step(backend_runs_);
  return true;
}

Rows Step::outputs(Rows rows) {
  if (rows.count == outputs_) return rows;
  int kept = 0;
  int dropped = 0;
  for (const StepRun& part : runs_) {
    dropped += part.run.count - part.outputs;
    // Rows move up by `dropped`, so that many at a time never overlap their destination.
    for (int done = 0; dropped > 0 && done < part.outputs; done += dropped) {
      const int count = std::min(dropped, part.outputs - done);
      backend_.copy(rows.slice(kept + done + dropped, count), rows.slice(kept + done, count));
    }
    kept += part.outputs;
  }
  return rows.slice(0, outputs_);
}

}  // namespace benthic
