#include "server/openai/custom_tools.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace benthic::openai {
namespace {

constexpr int kQuotesBeforeText = 3;
constexpr size_t kUnicodeEscape = 6;  // \uXXXX

// Whether the text is, or may grow into, the escape of a surrogate whose second digit is one of these.
bool may_be_surrogate(std::string_view text, std::string_view digits) {
  const std::array<std::string_view, 4> allowed = {"\\", "u", "dD", digits};
  for (size_t index = 0; index < std::min(text.size(), allowed.size()); ++index) {
    if (allowed[index].find(text[index]) == std::string_view::npos) return false;
  }
  return true;
}

// How many bytes the character or escape at the start of a string's `rest` needs. That may be more than there are.
size_t unit_length(std::string_view rest) {
  if (rest[0] != '\\') return 1;
  if (rest.size() < 2 || rest[1] != 'u') return 2;
  const bool is_pair = rest.size() >= kUnicodeEscape && may_be_surrogate(rest, "89abAB") &&
                       may_be_surrogate(rest.substr(kUnicodeEscape), "cdefCDEF");
  return is_pair ? 2 * kUnicodeEscape : kUnicodeEscape;
}

}  // namespace

Tool read_custom_tool(const Field& definition) {
  const Field format = definition["format"];
  std::string description = "The tool's whole input, as plain text.";
  if (format["type"].text_or("text") == "grammar") {
    description +=
        fmt::format(" It must match this {} grammar:\n{}", format["syntax"].text(), format["definition"].text());
  }
  const Json schema = {{"type", "object"},
                       {"properties", {{"input", {{"type", "string"}, {"description", description}}}}},
                       {"required", Json::array({"input"})},
                       {"additionalProperties", false}};
  return {.name = definition["name"].text(),
          .description = definition["description"].text_or(""),
          .parameters = dump(schema)};
}

std::string custom_arguments(const std::string& input) { return dump({{"input", input}}); }

std::string CustomInputStream::push(std::string_view arguments) {
  while (quotes_ < kQuotesBeforeText && !arguments.empty()) {
    if (arguments.front() == '"') ++quotes_;
    arguments.remove_prefix(1);
  }
  if (quotes_ != kQuotesBeforeText) return "";

  held_ += arguments;
  const std::string_view held = held_;
  size_t ready = 0;
  while (ready < held.size() && held[ready] != '"') {
    const size_t length = unit_length(held.substr(ready));
    if (ready + length > held.size()) break;
    ready += length;
  }
  if (ready < held.size() && held[ready] == '"') ++quotes_;
  std::string text = parse_body(fmt::format(R"({{"input":"{}"}})", held.substr(0, ready)))["input"];
  held_.erase(0, ready);
  return text;
}

}  // namespace benthic::openai
