#include "agent/mcp/mirrored_headers.h"

#include <algorithm>
#include <set>

#include "base/ascii.h"
#include "base/error.h"
#include "images/image_text.h"

namespace benthic::mcp {
namespace {

constexpr std::string_view kKeyword = "x-mcp-header";
constexpr std::string_view kEncodedStart = "=?base64?";
constexpr std::string_view kEncodedEnd = "?=";

// Anywhere in the schema. A property of that name has an object for its value, and does not count.
size_t count_keywords(const Json& value) {
  size_t count = 0;
  if (value.is_list()) {
    for (const Json& item : value.list()) count += count_keywords(item);
  } else if (value.is_dictionary()) {
    for (const auto& [name, item] : value.map()) {
      count += name.string() == kKeyword && !item.is_dictionary() ? 1 : count_keywords(item);
    }
  }
  return count;
}

// Follows "properties" alone, which is the only way to a valid keyword.
void collect(const Json& schema, const Json& arguments, std::set<std::string>& names, Headers& headers) {
  const Json properties = member(schema, "properties");
  if (!properties.is_dictionary()) return;
  for (const auto& [key, property] : properties.map()) {
    const Json argument = member(arguments, key.string());
    collect(property, argument, names, headers);
    const std::string name = text_member(property, kKeyword);
    const std::string type = text_member(property, "type");
    if (!is_header_name(name) || type == "number" || type == "object" || type == "array") continue;
    names.insert(lower_case(name));
    if (argument.is_absent()) continue;
    headers.emplace_back("Mcp-Param-" + name,
                         header_value(argument.is_string() ? argument.string() : dump_json(argument)));
  }
}

}  // namespace

std::string header_value(std::string_view text) {
  const bool is_visible = std::ranges::all_of(text, [](unsigned char byte) { return byte >= ' ' && byte <= '~'; });
  const bool looks_encoded = text.starts_with(kEncodedStart) && text.ends_with(kEncodedEnd);
  if (is_visible && !looks_encoded && !text.starts_with(' ') && !text.ends_with(' ')) return std::string(text);
  return fmt::format("{}{}{}", kEncodedStart, to_base64(text), kEncodedEnd);
}

Headers argument_headers(const Json& schema, const Json& arguments) {
  std::set<std::string> names;
  Headers headers;
  collect(schema, arguments, names, headers);
  if (names.size() != count_keywords(schema)) {
    fail(ErrorKind::malformed, "each {} must be a distinct header name on a string, integer or boolean property",
         kKeyword);
  }
  return headers;
}

}  // namespace benthic::mcp
