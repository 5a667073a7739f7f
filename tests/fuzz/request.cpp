// A path and the body that is posted to it. The real handlers and engine answer, over the scripted model.

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "compute/cpu/cpu_backend.h"
#include "engine/engine.h"
#include "fuzz/support/target.h"
#include "server/anthropic/routes.h"
#include "server/http/router.h"
#include "server/llama/routes.h"
#include "server/openai/routes.h"
#include "server/service.h"
#include "support/scripted_model.h"
#include "support/vocabularies.h"
#include "text/jinja/json.h"
#include "text/utf8.h"

namespace benthic::fuzz {
namespace {

constexpr std::string_view kTemplate =
    "{{ reasoning_effort }}{% for t in tools or [] %}{{ t.function.name }}: {{ t.function.description }}{% endfor %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.reasoning_content }}{{ m.content }}"
    "{% for t in m.tool_calls %}<tool_call>{\"name\": \"{{ t.function.name }}\", \"arguments\": "
    "{{ t.function.arguments|tojson }}}</tool_call>{% endfor %}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{{ '<think></think>' if enable_thinking is false }}{% endif "
    "%}";

void require_json(std::string_view text) {
  const bool is_too_deep = std::ranges::count(text, '[') + std::ranges::count(text, '{') > 100;
  require(is_valid_utf8(text) && (is_too_deep || succeeds([&] { jinja::parse_json(text); })),
          "the answer is JSON: " + std::string(text));
}

class MemoryExchange final : public Exchange {
 public:
  explicit MemoryExchange(HttpRequest request) : request_(std::move(request)) {}

  const HttpRequest& request() const override { return request_; }
  void set_header(std::string_view /*name*/, std::string_view /*value*/) override {}
  void keep_alive() override {}
  void note(std::string_view /*text*/) override {}
  bool is_streaming() const override { return is_streaming_; }
  void begin_stream(std::string_view /*content_type*/) override { is_streaming_ = true; }

  void send(int /*status*/, std::string_view /*content_type*/, std::string_view body) override {
    require(!is_streaming_, "an answer is whole or a stream");
    require_json(body);
  }

  void write(std::string_view event) override {
    require(is_streaming_ && event.find("\n\n") == event.size() - 2, "a stream is written an event at a time");
    const size_t data = event.find("data: {");
    if (data != std::string_view::npos) require_json(event.substr(event.find('{', data)));
  }

  void wait(double seconds) override {
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, std::chrono::duration<double>(seconds), [this] { return std::exchange(is_due_, false); });
  }

  void wake() override {
    const std::lock_guard lock(mutex_);
    is_due_ = true;
    woken_.notify_one();
  }

 private:
  HttpRequest request_;
  bool is_streaming_ = false;
  std::mutex mutex_;
  std::condition_variable woken_;
  bool is_due_ = false;
};

ServedModel served(const Tokenizer& tokenizer, const ModelFacts& facts) {
  const std::vector<Token> stop_tokens{tokenizer.find("<|im_end|>").value()};
  return {.tokenizer = tokenizer,
          .names = {"scripted"},
          .stop_tokens = stop_tokens,
          .formats = ChatFormats(tokenizer, kTemplate, kTemplate, stop_tokens),
          .chat_template = std::string(kTemplate),
          .embedding_width = facts.hidden_size,
          .trained_context = facts.trained_context};
}

struct Server {
  Server() {
    add_openai_routes(router, service);
    add_anthropic_routes(router, service);
    add_llama_routes(router, service);
  }

  // The call is a single token, which saves steps.
  const std::string call = R"({"name": "weather", "arguments": {}})";
  const Tokenizer tokenizer{byte_vocabulary(
      {}, {"<|im_start|>", "<|im_end|>", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|file_sep|>"},
      {"<think>", "</think>", "<tool_call>", "</tool_call>", call})};
  const std::unique_ptr<Backend> backend = make_cpu_backend({.threads = 1});
  ScriptedModel model{*backend,
                      tokenizer,
                      {.rules = {{"rain", "<think>a</think>b<tool_call>" + call + "</tool_call>"}, {"", "é\n x"}},
                       .preambles = {"<think></think>"},
                       .context = 512}};
  Engine engine{model, *backend, {.max_sequences = 2, .memory_budget = 1 << 20}};
  Service service{engine,
                  served(tokenizer, model.facts()),
                  {.reply = {.request = {.max_tokens = 10}}, .fixed_seed = true, .parallel = 2, .queue = 2}};
  Router router;
};

}  // namespace

void try_input(std::string_view input) {
  static Server server;
  const std::vector<std::string_view> parts = parts_of(input, 2);
  const Router::Match match = server.router.find("POST", parts[0]);
  if (match.route == nullptr) return;
  MemoryExchange exchange({.method = "POST", .path = std::string(parts[0]), .body = std::string(parts[1])});
  try {
    match.route->handler(exchange);
  } catch (const std::exception&) {
    const HttpError error = to_http_error(std::current_exception());
    require(error.status() < 500, std::string("a request is never the server's fault: ") + error.what());
    require_json(match.route->errors.body(error));
  }
}

}  // namespace benthic::fuzz
