#include "engine/engine.h"

#include <condition_variable>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/system.h"
#include "compute/failure.h"
#include "engine/image_queue.h"
#include "engine/scheduler.h"
#include "engine/sizing.h"
#include "engine/stepper.h"

namespace benthic {
namespace {

// For images' embeddings, beside the budgets; or a quarter of the cache's budget, if that is less.
constexpr uint64_t kMostKeptImageBytes = uint64_t{256} << 20;

}  // namespace

// Threads take turns with everything from `memory_` to `lost_device_`. The mutex guards the queues, the statistics,
// the ids and the turn itself. It is never held during a step, so submit() and cancel() do not wait for one.
class Engine::Implementation {
 public:
  Implementation(Model& model, Backend& backend, const EngineOptions& options)
      : backend_(backend),
        facts_(model.facts()),
        encoder_(options.encoder),
        slice_seconds_(options.step_seconds),
        sizing_(choose_sizing(model, options, available_memory())),
        memory_(backend, model.layout(), sizing_.memory),
        saved_(memory_),
        drafter_(options.draft_model == nullptr
                     ? nullptr
                     : std::make_unique<Drafter>(*options.draft_model,
                                                 options.draft_backend != nullptr ? *options.draft_backend : backend,
                                                 sizing_.draft_memory, facts_.vocabulary_size)),
        scheduler_(memory_, saved_, drafter_.get(),
                   {options.batch_tokens, options.max_sequences, round_up(options.checkpoint_stride, kPageTokens),
                    options.step_seconds}),
        images_(options.encoder, std::min(kMostKeptImageBytes, sizing_.memory.cache_budget / 4)),
        stepper_(model, backend, memory_),
        least_budget_(sequence_bytes(model.layout(), sizing_.context, options.batch_tokens)) {
    publish_stats();
  }

  ~Implementation() {
    // A request's on_finish may submit another.
    while (has_work()) {
      take_queues();
      scheduler_.cancel_all();
      settle();
    }
  }

  int context() const { return sizing_.context; }

  RequestId submit(Request request) {
    auto sequence = std::make_unique<Sequence>(std::move(request), sizing_.context, facts_, encoder_);
    const std::lock_guard lock(mutex_);
    sequence->id = RequestId{++last_id_};
    submitted_.push_back(std::move(sequence));
    changed_.notify_all();
    return submitted_.back()->id;
  }

  void cancel(RequestId id) {
    const std::lock_guard lock(mutex_);
    if (has_work()) cancelled_.push_back(id);
  }

  bool step() {
    with_turn([&] { run_step(); });
    const std::lock_guard lock(mutex_);
    return has_work();
  }

  Result generate(Request request, const std::stop_token& stop) {
    const auto result = std::make_shared<std::optional<Result>>();
    request.on_finish = [this, result, on_finish = std::move(request.on_finish)](const Result& finished) {
      if (on_finish) on_finish(finished);
      const std::lock_guard lock(mutex_);
      *result = finished;
    };
    const RequestId id = submit(std::move(request));
    const std::stop_callback on_stop(stop, [&] { cancel(id); });
    step_until([&] { return result->has_value(); });
    if ((*result)->error) std::rethrow_exception((*result)->error);
    return std::move(**result);
  }

  void serve(const std::stop_token& stop) {
    const std::stop_callback wake(stop, [this] {
      const std::lock_guard lock(mutex_);
      changed_.notify_all();
    });
    step_until([&] { return stop.stop_requested(); });
  }

  SavedState synthesize(std::span<const Token> tokens) {
    if (tokens.empty() || std::ssize(tokens) > sizing_.context) {
      fail(ErrorKind::invalid_argument, "a synthetic depth of {} tokens must be from 1 to the context, {}",
           tokens.size(), sizing_.context);
    }
    SavedState state{};
    with_turn([&] { state = saved_.synthesize(tokens); });
    return state;
  }

  SavedState duplicate(SavedState state) {
    with_turn([&] { state = saved_.duplicate(state); });
    return state;
  }

  void release(SavedState state) {
    with_turn([&] {
      saved_.release(state);
      scheduler_.retry_admission();
    });
  }

  size_t exported_bytes(int tokens) const { return memory_.exported_bytes(tokens); }

  bool export_state(SavedState state, std::span<std::byte> out) {
    bool found = false;
    with_turn([&] { found = saved_.export_to(state, out); });
    return found;
  }

  bool import_state(std::span<const Token> tokens, std::span<const std::byte> bytes) {
    bool added = false;
    with_turn([&] { added = memory_.import_state({{tokens.begin(), tokens.end()}}, bytes); });
    return added;
  }

  void set_batch_tokens(int tokens) {
    check_batch_tokens(tokens);
    with_turn([&] { scheduler_.set_batch_tokens(tokens); });
  }

  // A draft model keeps the share that it was given at the start.
  void set_budgets(uint64_t memory, uint64_t cache) {
    const MemoryOptions& draft = sizing_.draft_memory;
    const uint64_t least = least_budget_ + draft.budget;
    const uint64_t most = sizing_.memory.budget + draft.budget;
    if (memory < least || memory > most) {
      fail(ErrorKind::invalid_argument, "a memory budget of {} is out of range; this engine takes {} to {}",
           format_bytes(memory), format_bytes(least), format_bytes(most));
    }
    with_turn([&] {
      const uint64_t draft_cache = std::min(draft.cache_budget, cache / 2);
      if (drafter_) drafter_->memory().set_budgets(draft.budget, draft_cache);
      while (!memory_.set_budgets(memory - draft.budget, cache - draft_cache)) BENTHIC_CHECK(scheduler_.free_memory());
      scheduler_.retry_admission();
    });
  }

  void clear_cache() {
    with_turn([&] {
      memory_.clear();
      images_.clear();
      if (drafter_) drafter_->memory().clear();
    });
  }

  EngineStats stats() const {
    const std::lock_guard lock(mutex_);
    EngineStats stats = stats_;
    stats.waiting += static_cast<int>(submitted_.size());
    return stats;
  }

 private:
  // Holds the turn, with the mutex unlocked.
  class Turn {
   public:
    Turn(Implementation& engine, std::unique_lock<std::mutex>& lock) : engine_(engine), lock_(lock) {
      engine_.busy_ = true;
      lock_.unlock();
    }
    Turn(const Turn&) = delete;
    ~Turn() {
      lock_.lock();
      engine_.busy_ = false;
      engine_.changed_.notify_all();
    }

   private:
    Implementation& engine_;
    std::unique_lock<std::mutex>& lock_;
  };

  bool has_work() const { return !submitted_.empty() || stats_.running + stats_.waiting > 0; }

  template <class Action>
  void with_turn(const Action& action) {
    std::unique_lock lock(mutex_);
    ++callers_waiting_;
    changed_.wait(lock, [&] { return !busy_; });
    --callers_waiting_;
    const Turn turn(*this, lock);
    try {
      action();
    } catch (const OverBudget&) {
      throw;
    } catch (...) {
      recover();
      settle();
      throw;
    }
    settle();
  }

  // `done` is asked with the mutex locked. Other callers get their turn between steps.
  template <class Condition>
  void step_until(const Condition& done) {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return done() || (!busy_ && callers_waiting_ == 0 && has_work()); });
      if (done()) return;
      const Turn turn(*this, lock);
      run_step();
      settle();
    }
  }

  void take_queues() {
    const std::lock_guard lock(mutex_);
    stats_.waiting += static_cast<int>(submitted_.size());
    for (std::unique_ptr<Sequence>& sequence : std::exchange(submitted_, {})) scheduler_.add(std::move(sequence));
    for (const RequestId id : std::exchange(cancelled_, {})) scheduler_.cancel(id);
  }

  void run_step() {
    const double start = seconds_now();
    take_queues();
    try {
      const std::vector<Sequence*> stalled = scheduler_.prepare();
      if (!stalled.empty()) encode_images(stalled);
      const std::vector<Sequence*>& sequences = scheduler_.plan();
      compute(sequences);
      steps_ += !sequences.empty() || !stalled.empty();
    } catch (...) {
      recover();
    }
    step_seconds_ += seconds_now() - start;
  }

  // The model's own failure, such as a file that has gone, harms only the sequences that run.
  void compute(std::span<Sequence* const> sequences) {
    const double start = seconds_now();
    try {
      stepper_.run(sequences);
    } catch (const DeviceError&) {
      throw;
    } catch (...) {
      backend_.finish();
      scheduler_.fail_running(std::current_exception());
      return;
    }
    scheduler_.complete(seconds_now() - start);
  }

  // A failure in the encoder ends only the image's request, so nothing else may be in flight. The second wait is for
  // a device that was lost meanwhile.
  void encode_images(std::span<Sequence* const> sequences) {
    backend_.finish();
    images_.work(sequences, slice_seconds_);
    backend_.finish();
  }

  // Called while an exception is handled. Pages are copied and uploaded without waiting, and a step writes in pages
  // that the cache shares, so after a back end's failure none is trusted. The tier has only what a finish() confirmed.
  void recover() {
    scheduler_.abandon(std::current_exception());
    saved_.forget();
    images_.clear();
    for (StateManager* memory : {&memory_, drafter_ ? &drafter_->memory() : nullptr}) {
      try {
        if (memory != nullptr) memory->reset();
      } catch (const Error& error) {
        lost_device_ = error.what();
      }
    }
  }

  // Closing a sequence reads its state for the tier.
  Scheduler::Sequences collect() {
    try {
      return scheduler_.collect();
    } catch (...) {
      recover();
      return scheduler_.collect();
    }
  }

  // Ends a turn: retires what has finished, and brings the cache within its budget.
  void settle() {
    const double start = seconds_now();
    const Scheduler::Sequences ended = collect();
    memory_.trim();
    step_seconds_ += seconds_now() - start;
    publish_stats();
    for (const auto& sequence : ended) {
      if (sequence->request().on_finish) sequence->request().on_finish(sequence->result);
    }
  }

  void publish_stats() {
    EngineStats stats;
    stats.running = scheduler_.running();
    stats.waiting = scheduler_.waiting();
    for (const StateManager* memory : {&memory_, drafter_ ? &drafter_->memory() : nullptr}) {
      if (memory == nullptr) continue;
      stats.used_bytes += memory->pools().used_bytes();
      stats.cached_bytes += memory->pools().cached_bytes();
      stats.peak_bytes += memory->pools().peak_bytes();
      stats.memory_budget += memory->pools().budget();
      stats.cache_budget += memory->cache_budget();
      stats.evictions += memory->evictions();
    }
    stats.steps = steps_;
    stats.tokens_computed = stepper_.tokens_computed();
    stats.pauses = scheduler_.pauses();
    stats.step_seconds = step_seconds_;
    stats.model_seconds = stepper_.model_seconds() + images_.seconds() + (drafter_ ? drafter_->seconds() : 0);
    stats.sampling_seconds = stepper_.sampling_seconds();
    stats.lost_device = lost_device_;
    const std::lock_guard lock(mutex_);
    stats_ = std::move(stats);
  }

  Backend& backend_;
  const ModelFacts& facts_;
  const VisionEncoder* encoder_;
  const double slice_seconds_;
  const Sizing sizing_;
  StateManager memory_;
  SavedStates saved_;
  std::unique_ptr<Drafter> drafter_;
  Scheduler scheduler_;
  ImageQueue images_;
  Stepper stepper_;
  const uint64_t least_budget_;
  int64_t steps_ = 0;
  double step_seconds_ = 0;
  std::string lost_device_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Scheduler::Sequences submitted_;
  std::vector<RequestId> cancelled_;
  uint64_t last_id_ = 0;
  bool busy_ = false;
  int callers_waiting_ = 0;
  EngineStats stats_;
};

Engine::Engine(Model& model, Backend& backend, const EngineOptions& options)
    : implementation_(std::make_unique<Implementation>(model, backend, options)) {}
Engine::~Engine() = default;

int Engine::context() const { return implementation_->context(); }
RequestId Engine::submit(Request request) { return implementation_->submit(std::move(request)); }
void Engine::cancel(RequestId id) { implementation_->cancel(id); }
bool Engine::step() { return implementation_->step(); }
Result Engine::generate(Request request, const std::stop_token& stop) {
  return implementation_->generate(std::move(request), stop);
}
void Engine::serve(const std::stop_token& stop) { implementation_->serve(stop); }
SavedState Engine::synthesize(std::span<const Token> tokens) { return implementation_->synthesize(tokens); }
SavedState Engine::duplicate(SavedState state) { return implementation_->duplicate(state); }
void Engine::release(SavedState state) { implementation_->release(state); }
size_t Engine::exported_bytes(int tokens) const { return implementation_->exported_bytes(tokens); }
bool Engine::export_state(SavedState state, std::span<std::byte> out) {
  return implementation_->export_state(state, out);
}
bool Engine::import_state(std::span<const Token> tokens, std::span<const std::byte> bytes) {
  return implementation_->import_state(tokens, bytes);
}
void Engine::set_batch_tokens(int tokens) { implementation_->set_batch_tokens(tokens); }
void Engine::set_budgets(uint64_t memory, uint64_t cache) { implementation_->set_budgets(memory, cache); }
void Engine::clear_cache() { implementation_->clear_cache(); }
EngineStats Engine::stats() const { return implementation_->stats(); }

}  // namespace benthic
