// parse_body().

#include <fmt/core.h>

#include <charconv>
#include <optional>

#include "base/wide_text.h"
#include "server/http/http_error.h"
#include "server/json.h"
#include "text/json_outline.h"
#include "text/ordered_json.h"

namespace benthic {
namespace {

constexpr size_t kEscapeBytes = 6;  // \uXXXX

enum class Surrogate { none, high, low };

Surrogate surrogate_at(std::string_view text, size_t index) {
  if (index + kEscapeBytes > text.size() || text.substr(index, 2) != "\\u") return Surrogate::none;
  unsigned unit = 0;
  std::from_chars(text.data() + index + 2, text.data() + index + kEscapeBytes, unit, 16);
  if (unit < 0xD800 || unit > 0xDFFF) return Surrogate::none;
  return unit < 0xDC00 ? Surrogate::high : Surrogate::low;
}

// Nothing if every surrogate has its partner.
std::optional<std::string> with_surrogates_repaired(std::string_view text) {
  std::optional<std::string> repaired;
  for (size_t index = text.find('\\'); index != std::string_view::npos; index = text.find('\\', index + 2)) {
    const Surrogate half = surrogate_at(text, index);
    if (half == Surrogate::high && surrogate_at(text, index + kEscapeBytes) == Surrogate::low) {
      index += kEscapeBytes;
    } else if (half != Surrogate::none) {
      if (!repaired) repaired = text;
      repaired->replace(index, kEscapeBytes, "\\ufffd");
    }
  }
  return repaired;
}

void check_size(std::string_view text) {
  const JsonOutline outline(text);
  if (outline.depth > kDeepestJson) {
    throw HttpError(400, fmt::format("the body's JSON is nested over {} levels deep", kDeepestJson));
  }
  if (outline.keys_and_values > kMostJsonValues) {
    throw HttpError(413, fmt::format("the body has over {} JSON keys and values; send less", kMostJsonValues));
  }
}

Json parse(std::string_view text) {
  try {
    return OrderedJsonParser::parse(text);
  } catch (const Json::parse_error& error) {
    throw HttpError(
        400, fmt::format("the body is not valid JSON at byte {}: {}", error.byte, json_error_cause(error.what())));
  } catch (const Json::out_of_range&) {
    throw HttpError(400, "the body is not valid JSON: a number is out of range");
  }
}

}  // namespace

Json parse_body(std::string_view text) {
  if (text.empty()) throw HttpError(400, "the request has no body; send a JSON object");
  if (looks_wide(text)) throw HttpError(400, "the body is in UTF-16 or UTF-32; send it as UTF-8");
  check_size(text);
  const std::optional<std::string> repaired = with_surrogates_repaired(text);
  if (repaired) text = *repaired;
  Json json = parse(text);
  if (!json.is_object()) throw HttpError(400, "the body must be a JSON object");
  return json;
}

}  // namespace benthic
