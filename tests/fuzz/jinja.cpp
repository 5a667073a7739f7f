// A template.

#include <optional>

#include "fuzz/support/target.h"
#include "text/jinja/json.h"
#include "text/jinja/template.h"

namespace benthic::fuzz {
namespace {

constexpr jinja::Limits kLimits{.steps = 20'000, .bytes = 1 << 20, .output = 1 << 16};

constexpr std::string_view kVariables = R"({
  "messages": [
    {"role": "system", "content": "Be brief.\n"},
    {"role": "user", "content": " Is it <b>raining</b> in 東京?"},
    {"role": "assistant", "content": "", "reasoning_content": "Hm.", "tool_calls": [
      {"id": "abcdefgh1", "type": "function", "function": {"name": "weather", "arguments": {"days": [0, 1.5]}}}]},
    {"role": "tool", "content": "{\"rain\": true}", "tool_call_id": "abcdefgh1"}],
  "tools": [{"type": "function", "function": {"name": "weather", "description": "A forecast", "parameters":
    {"type": "object", "properties": {"days": {"type": "array", "description": "From today"}}}}}],
  "add_generation_prompt": true, "bos_token": "<s>", "eos_token": "</s>",
  "text": "  Héllo, wörld 🌊\n", "nothing": null, "numbers": [3, 1, 2], "huge": 18446744073709551621,
  "people": [{"name": "bo", "age": 30}, {"name": "Al", "age": 7, "pet": null}],
  "schema": {"z": 1, "a": {"items": [1e-7, -0.0]}, "e": {}}, "wide": {"key1": 1}})";

std::optional<jinja::MarkedText> render(const jinja::Template& parsed) {
  static const jinja::Value variables = jinja::parse_json(kVariables);
  std::optional<jinja::MarkedText> text;
  succeeds([&] { text = parsed.render(variables.marked_copy().map(), 0, kLimits); });
  return text;
}

}  // namespace

void try_input(std::string_view input) {
  std::optional<jinja::Template> parsed;
  if (!succeeds([&] { parsed.emplace(input, "the template"); })) return;
  const std::optional<jinja::MarkedText> text = render(*parsed);
  if (!text) return;
  require(text->size() <= kLimits.output, "the output is within its limit");
  size_t earliest = 0;
  for (const auto& mark : text->marks()) {
    require(earliest <= mark.begin && mark.begin < mark.end && mark.end <= text->size(), "marks are apart and inside");
    earliest = mark.end + 1;
  }
  const std::optional<jinja::MarkedText> again = render(*parsed);
  require(again && again->bytes() == text->bytes(), "rendering does not change a template");
}

}  // namespace benthic::fuzz
