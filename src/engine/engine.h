#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>

#include "engine/request.h"

namespace benthic {

class Backend;
class Model;
class Tier;
class VisionEncoder;
struct StateLayout;

struct EngineOptions {
  // Each request's limit in tokens, rounded up to whole pages. 0 is the largest that the model and memory allow.
  int context = 0;
  int batch_tokens = 512;   // the most prompt tokens in one step
  int max_sequences = 256;  // that run at once; the rest wait
  // The time that a step with prefill aims for while other sequences are decoding. 0 always takes batch_tokens.
  double step_seconds = 0.12;
  int checkpoint_stride = 2048;  // in tokens, rounded up to whole pages

  // Bytes of pages and recurrent state in all. 0 is four fifths of the available memory.
  uint64_t memory_budget = 0;
  // How much of that may hold state which no running request uses. 0 keeps none. The default is a quarter of the
  // budget, or two full contexts if that is more.
  std::optional<uint64_t> cache_budget;
  Tier* tier = nullptr;
  // For images. It may be on another back end. Its output has the model's input width.
  VisionEncoder* encoder = nullptr;

  // A smaller model with the same tokenizer. Its back end defaults to the engine's.
  Model* draft_model = nullptr;
  Backend* draft_backend = nullptr;
};

struct EngineStats {
  int running = 0;
  int waiting = 0;            // paused ones included
  uint64_t used_bytes = 0;    // by pages and recurrent state
  uint64_t cached_bytes = 0;  // the part of used_bytes that only the cache holds
  uint64_t peak_bytes = 0;    // the most that was ever committed, since the budgets were last set
  uint64_t memory_budget = 0;
  uint64_t cache_budget = 0;
  int64_t steps = 0;
  int64_t tokens_computed = 0;
  int64_t evictions = 0;
  int64_t pauses = 0;
  double step_seconds = 0;      // in all steps
  double model_seconds = 0;     // the part of step_seconds in the model and the back end
  double sampling_seconds = 0;  // the part in samplers and callbacks; the rest is scheduling
  std::string lost_device;      // the back end's error, once it can never work again
};

// The memory that one sequence of this length needs.
uint64_t sequence_bytes(const StateLayout& layout, int tokens, int batch_tokens = EngineOptions().batch_tokens);

// The one generation path: batches many sequences through a model and reuses whatever they have in common.
// It has no thread of its own. Work happens inside step(), generate() and serve(). Any thread may call any method.
// If the back end throws, the running requests fail with its error, and the cache in RAM and the saved states are gone.
class Engine {
 public:
  // The model, the back end and whatever the options point to must outlive the engine.
  // Throws if the context does not fit in memory, and gives a notice if it is beyond the trained one.
  Engine(Model& model, Backend& backend, const EngineOptions& options = {});
  // Unfinished requests end as cancelled.
  ~Engine();

  int context() const;

  // Queues a request. Throws, without calling any callback, if it is invalid or too long for the context.
  RequestId submit(Request request);
  // The request ends within a step, and what it computed stays in the cache. Does nothing if it has ended.
  void cancel(RequestId id);

  // Runs one step. False if no request is left afterwards.
  bool step();
  // Submits a request and steps until it ends, or waits while another thread steps. Rethrows the request's error.
  // `stop` cancels it, even while it waits for its turn.
  Result generate(Request request, const std::stop_token& stop = {});
  // Steps whenever there is work, until asked to stop.
  void serve(const std::stop_token& stop);

  // Random state for these tokens, for timing at a depth that was never computed. It never reaches the cache.
  SavedState synthesize(std::span<const Token> tokens);
  // The same state in pages of its own, so that parallel sequences do not read the same memory.
  // Like synthesize(), it throws if memory is short. A state that is gone gives SavedState::none.
  SavedState duplicate(SavedState state);
  // The engine itself releases saved states if a request could not run otherwise.
  void release(SavedState state);

  // The size of the state after this many tokens, outside the engine.
  size_t exported_bytes(int tokens) const;
  // Fills `out`, which has that size, with bytes that depend on the state's tokens alone. False if the state is gone.
  bool export_state(SavedState state, std::span<std::byte> out);
  // Adds to the cache what export_state() gave for these tokens, with the same model and settings. False, with
  // nothing added, if running requests leave no room.
  bool import_state(std::span<const Token> tokens, std::span<const std::byte> bytes);

  void set_batch_tokens(int tokens);
  // Evicts and pauses until the budgets hold. Throws if `memory` is above the first budget or below one full context.
  void set_budgets(uint64_t memory, uint64_t cache);
  // Empties the cache in RAM, apart from what running requests use.
  void clear_cache();
  // As of the end of the last step. It does not wait for the current one.
  EngineStats stats() const;

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace benthic
