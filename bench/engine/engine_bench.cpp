// Measures the engine's scheduling and speculation. docs/server.md and docs/sampling.md explain the figures.

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/system.h"
#include "package/runtime.h"

namespace benthic {
namespace {

constexpr int kLongPrompt = 8000;
constexpr int kSequences = 256;

std::vector<Token> random_tokens(const Package& package, int count, uint64_t seed) {
  std::vector<Token> tokens(count);
  for (int index = 0; index < count; ++index) {
    tokens[index] = static_cast<Token>(mix_bits(mix_bits(seed) + index) % package.tokenizer.size());
  }
  return tokens;
}

Request greedy_request(std::vector<Token> prompt, int max_tokens) {
  Request request;
  request.prompt = std::move(prompt);
  request.max_tokens = max_tokens;
  request.sampling.temperature = 0;
  request.speculation.lookup = false;
  return request;
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<size_t>(share * static_cast<double>(values.size() - 1))];
}

// How long a running stream waits between tokens while a long prompt is computed beside it.
void measure_stall(const Package& package, Engine& engine) {
  std::vector<double> waits;
  double last_token = seconds_now();
  Request stream = greedy_request(random_tokens(package, 32, 1), engine.context());
  stream.on_token = [&](Token, std::span<const float>) {
    const double now = seconds_now();
    waits.push_back(now - std::exchange(last_token, now));
    return true;
  };
  const RequestId id = engine.submit(stream);
  for (int step = 0; step < 32; ++step) engine.step();
  const double usual = quantile(std::exchange(waits, {}), 0.5);

  const Result prompt = engine.generate(greedy_request(random_tokens(package, kLongPrompt, 2), 1));
  fmt::print(
      "usual step {:.1f} ms; beside a prompt of {} tokens ({:.1f} s): {} waits, median {:.0f} ms, longest {:.0f} ms\n",
      1e3 * usual, kLongPrompt, prompt.prefill_seconds, waits.size(), 1e3 * quantile(waits, 0.5),
      1e3 * quantile(waits, 1));
  engine.cancel(id);
  engine.step();
}

// The part of a step that is neither the model nor sampling. The sequences share their prompt but for its last token.
void measure_scheduling(const Package& package, Engine& engine, int depth) {
  constexpr int kSteps = 4;
  Request request = greedy_request(random_tokens(package, depth, 2), kSteps + 2);
  engine.generate(request);
  request.prompt.push_back(0);
  for (Token sequence = 0; sequence < kSequences; ++sequence) {
    request.prompt.back() = sequence;
    engine.submit(request);
  }
  engine.step();
  const EngineStats before = engine.stats();
  if (before.running < kSequences)
    fail(ErrorKind::out_of_memory, "only {} sequences fit; use a smaller model", before.running);
  for (int step = 0; step < kSteps; ++step) engine.step();
  const EngineStats after = engine.stats();
  while (engine.step()) {
  }

  const double total = after.step_seconds - before.step_seconds;
  const double sampling = after.sampling_seconds - before.sampling_seconds;
  const double scheduling = total - sampling - (after.model_seconds - before.model_seconds);
  fmt::print("{} sequences at depth {}: step {:.0f} ms, sampling {:.1f} ms, scheduling {:.3f} ms ({:.3f}%)\n",
             kSequences, depth, 1e3 * total / kSteps, 1e3 * sampling / kSteps, 1e3 * scheduling / kSteps,
             100 * scheduling / total);
}

// Decodes one reply with look-up off and on, in turns.
void compare_lookup(const Package& package, Engine& engine, std::string_view name, const std::string& question,
                    const std::string& reply_start, int max_tokens) {
  const std::string text = "<|im_start|>user\n" + question + "<|im_end|>\n<|im_start|>assistant\n" + reply_start;
  Request request = greedy_request(package.tokenizer.encode(text), max_tokens);
  request.stop_tokens = package.stop_tokens;
  const Result plain = engine.generate(request);
  request.speculation.lookup = true;
  const Result drafted = engine.generate(request);
  BENTHIC_CHECK(drafted.tokens == plain.tokens);
  fmt::print("{}: {} tokens, {:.2f} s plain, {:.2f} s with look-up ({:.2f}x); {} of {} drafted tokens accepted\n", name,
             plain.tokens.size(), plain.decode_seconds, drafted.decode_seconds,
             plain.decode_seconds / drafted.decode_seconds, drafted.drafts_accepted, drafted.drafted);
}

// 100 lines of Python in which no two lines are alike.
std::string settings_file() {
  const char* const parts[] = {"cache", "server", "worker", "queue", "client", "index", "log", "disk", "proxy", "mail"};
  const char* const kinds[] = {"size", "port", "limit", "depth", "count", "delay", "level", "width", "rate", "age"};
  std::string file;
  for (uint64_t line = 0; line < 100; ++line) {
    file +=
        fmt::format("{}_{} = {}\n", parts[line % 10], kinds[(line / 10 + line * 3) % 10], mix_bits(line + 1) % 90 + 10);
  }
  return file;
}

int run(const std::vector<std::string>& arguments) {
  const std::string mode = arguments.size() == 2 ? arguments[0] : "";
  if (mode != "stall" && mode != "scheduling" && mode != "reprint" && mode != "prose") {
    fmt::print(stderr,
               "usage: engine_bench stall|scheduling|reprint|prose MODEL_PATH\n"
               "reprint and prose need a model that takes ChatML.\n");
    return 2;
  }
  const Package package = open_package(arguments[1]);
  Runtime runtime(package, {});
  Engine& engine = runtime.engine();
  fmt::print("{}, {}\n", processor_name(), runtime.backend().description());
  if (mode == "stall") measure_stall(package, engine);
  if (mode == "scheduling") {
    for (const int depth : {64, 4096}) measure_scheduling(package, engine, depth);
  }
  if (mode == "reprint") {
    const std::string file = settings_file();
    const std::string question = "```python\n" + file + "```\nPrint this whole file again, with queue_size set to 5.";
    // Without the first line, a small model may answer with a program that would make the change.
    compare_lookup(package, engine, mode, question, "```python\n" + file.substr(0, file.find('\n') + 1), 1000);
  }
  if (mode == "prose") {
    compare_lookup(package, engine, mode, "Write a long essay on the history of lighthouses.", "", 400);
  }
  return 0;
}

}  // namespace
}  // namespace benthic

int main(int count, char** arguments) {
  try {
    return benthic::run({arguments + 1, arguments + count});
  } catch (const benthic::Error& error) {
    fmt::print(stderr, "engine_bench: {}\n", error.what());
    return 1;
  }
}
