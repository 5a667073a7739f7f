#include "measure/test_timer.h"

#include <algorithm>
#include <exception>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "base/system.h"

namespace benthic {
namespace {

constexpr double kReportSeconds = 10;

Request request_without_sampling() {
  Request request;
  request.max_tokens = 0;
  request.use_cache = false;
  return request;
}

}  // namespace

TestTimer::TestTimer(Engine& engine, int vocabulary_size, Report report)
    : engine_(engine), vocabulary_size_(vocabulary_size), report_(std::move(report)) {}

void TestTimer::prepare(const BenchTest& test) {
  if (test.depth == 0) return;
  if (!saved_.contains(test.depth)) {
    if (test.synthetic) report_(fmt::format("depth {}: filling with random values", test.depth));
    const SavedState state = test.synthetic ? engine_.synthesize(depth_tokens(test.depth)) : compute(test.depth);
    saved_[test.depth] = {state};
  }
  std::vector<SavedState>& states = saved_[test.depth];
  while (std::ssize(states) < test.parallel) states.push_back(engine_.duplicate(states.front()));
}

Timing TestTimer::time(const BenchTest& test, const std::function<void()>& on_start) {
  prepare(test);
  if (const auto seconds = try_to_time(test, on_start)) return {*seconds, test.depth > 0};
  report_(fmt::format("depth {}: the restore failed", test.depth));
  forget(test.depth);
  prepare(test);
  if (const auto seconds = try_to_time(test, on_start)) return {*seconds, false};
  fail(ErrorKind::out_of_memory, "{} does not fit in memory; lower -d or --parallel, or try -ctk q8_0", test.name());
}

void TestTimer::keep_only(int depth) {
  for (auto entry = saved_.begin(); entry != saved_.end();) {
    const int other = (entry++)->first;
    if (other != depth) forget(other);
  }
}

void TestTimer::lose_depths() {
  for (const auto& [depth, states] : saved_) {
    for (const SavedState state : states) engine_.release(state);
  }
}

std::optional<double> TestTimer::try_to_time(const BenchTest& test, const std::function<void()>& on_start) {
  int started = 0;
  int64_t logit_rows = 0;
  double start = 0;
  double end = 0;
  bool restored = true;
  std::exception_ptr error;

  engine_.set_batch_tokens(std::min(test.batch, test.micro_batch));
  for (int sequence = 0; sequence < test.parallel; ++sequence) {
    Request request = request_without_sampling();
    request.prompt = depth_tokens(test.depth);
    for (int i = 0; i < test.workload.prompt; ++i) request.prompt.push_back(random_token(next_draw_++));
    for (int i = 0; i < test.workload.generated; ++i) request.forced.push_back(random_token(next_draw_++));
    if (test.depth > 0) request.resume_from = saved_.at(test.depth)[sequence];
    // As in a real request, the prompt's last token and every decoded one have their logits computed.
    request.logits_from = test.depth + std::max(test.workload.prompt - 1, 0);
    request.on_logits = [&](int, std::span<const float>) { ++logit_rows; };
    request.on_progress = [&, first = true](const Progress& progress) mutable {
      restored = restored && progress.reused == test.depth;
      // The sequences are all restored before the first step.
      if (std::exchange(first, false) && ++started == test.parallel && restored) {
        if (on_start) on_start();
        start = seconds_now();
      }
      return restored;
    };
    request.on_finish = [&](const Result& result) {
      end = seconds_now();
      restored = restored && result.recomputed == 0;
      if (result.error) error = result.error;
    };
    engine_.submit(std::move(request));
  }
  const bool more = engine_.step();
  // A sequence that had to wait would leave the others' first steps outside the clock.
  restored = restored && started == test.parallel;
  while (more && engine_.step()) {
  }
  if (error) std::rethrow_exception(error);
  if (!restored) return std::nullopt;
  BENTHIC_CHECK(logit_rows == int64_t{test.parallel} * (std::min(test.workload.prompt, 1) + test.workload.generated));
  return end - start;
}

SavedState TestTimer::compute(int depth) {
  Request request = request_without_sampling();
  request.prompt = depth_tokens(depth);
  request.save_state = true;
  if (const auto deeper = saved_.lower_bound(depth); deeper != saved_.begin()) {
    request.resume_from = std::prev(deeper)->second.front();
  }
  request.on_progress = [&, last = 0.0, first = true](const Progress& progress) mutable {
    if (std::exchange(first, false)) {
      report_(fmt::format("depth {}: computing {} tokens", depth, depth - progress.reused));
    } else if (progress.seconds > last + kReportSeconds) {
      last = progress.seconds;
      report_(fmt::format("depth {}: at token {}", depth, progress.done));
    }
    return true;
  };
  engine_.set_batch_tokens(EngineOptions().batch_tokens);
  return engine_.generate(std::move(request)).saved;
}

void TestTimer::forget(int depth) {
  for (const SavedState state : saved_[depth]) engine_.release(state);
  saved_.erase(depth);
}

std::vector<Token> TestTimer::depth_tokens(int depth) const {
  std::vector<Token> tokens(depth);
  for (int i = 0; i < depth; ++i) tokens[i] = random_token(i);
  return tokens;
}

Token TestTimer::random_token(uint64_t counter) const {
  return static_cast<Token>(mix_bits(counter + 1) % vocabulary_size_);
}

}  // namespace benthic
