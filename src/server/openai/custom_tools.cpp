#include "server/openai/custom_tools.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace benthic::openai {
namespace {

constexpr int kQuotesBeforeText = 3;
constexpr size_t kUnicodeEscape = 6;  // \uXXXX

bool is_high_surrogate(std::string_view escape) {
  return (escape[2] == 'd' || escape[2] == 'D') && std::string_view("89abAB").find(escape[3]) != std::string_view::npos;
}

// How many bytes the character or escape at the start of a string's `rest` needs. That may be more than there are.
size_t unit_length(std::string_view rest) {
  if (rest[0] != '\\') return 1;
  if (rest.size() < 2 || rest[1] != 'u') return 2;
  if (rest.size() < kUnicodeEscape || !is_high_surrogate(rest)) return kUnicodeEscape;
  const std::string_view next = rest.substr(kUnicodeEscape, 2);
  return std::string_view("\\u").starts_with(next) ? 2 * kUnicodeEscape : kUnicodeEscape;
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
