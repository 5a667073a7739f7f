#include "agent/json.h"

#include "base/error.h"
#include "text/jinja/json.h"
#include "text/jinja/print.h"
#include "text/utf8.h"

namespace benthic {
namespace {

// The controls that JSON lets through, the line and paragraph separators, and the marks that reorder text.
bool steers_display(char32_t code) {
  return (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

std::string dump_json(const Json& value) {
  const jinja::JsonStyle compact{.item_separator = jinja::MarkedText(","), .key_separator = jinja::MarkedText(":")};
  const std::string text = repair_utf8(jinja::to_json(value, compact).bytes());
  std::string line;
  line.reserve(text.size());
  for (std::string_view rest = text; !rest.empty();) {
    const auto [code, length] = first_character(rest);
    if (steers_display(code)) {
      line += fmt::format("\\u{:04x}", uint32_t{code});
    } else {
      line += rest.substr(0, length);
    }
    rest.remove_prefix(length);
  }
  return line;
}

Json member(const Json& value, std::string_view name) {
  const Json* found = value.is_dictionary() ? value.map().find_name(name) : nullptr;
  return found != nullptr ? *found : Json();
}

std::string text_member(const Json& value, std::string_view name) {
  const Json found = member(value, name);
  return found.is_string() ? found.string() : "";
}

JsonField::JsonField(Json value, std::string document, std::string path)
    : value_(std::move(value)), document_(std::move(document)), path_(std::move(path)) {}

JsonField JsonField::parse(std::string_view text, std::string_view document) {
  try {
    return {jinja::parse_json(text), std::string(document), ""};
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", document, error.what());
  }
}

JsonField JsonField::operator[](std::string_view name) const {
  object();
  return {member(value_, name), document_, fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", name)};
}

const JsonObject& JsonField::object() const {
  expect(value_.is_dictionary(), "an object");
  return value_.map();
}

const std::string& JsonField::string() const {
  expect(value_.is_string(), "a string");
  return value_.string();
}

bool JsonField::boolean() const {
  expect(value_.type() == Json::Type::boolean, "true or false");
  return value_.truth();
}

int64_t JsonField::integer() const {
  expect(value_.type() == Json::Type::integer, "an integer");
  return value_.integer();
}

std::vector<JsonField> JsonField::items() const {
  std::vector<JsonField> items;
  if (!*this) return items;
  expect(value_.is_list(), "a list");
  for (const Json& item : value_.list()) items.push_back({item, document_, fmt::format("{}[{}]", path_, items.size())});
  return items;
}

std::vector<std::pair<std::string, JsonField>> JsonField::members() const {
  std::vector<std::pair<std::string, JsonField>> members;
  if (!*this) return members;
  for (const auto& entry : object()) members.emplace_back(entry.first.string(), (*this)[entry.first.string()]);
  return members;
}

std::string JsonField::place() const { return path_.empty() ? document_ : document_ + ": " + path_; }

void JsonField::refuse(std::string_view problem) const {
  fail(ErrorKind::invalid_argument, "{}: {}", place(), problem);
}

void JsonField::expect(bool holds, const char* expected) const {
  if (holds) return;
  refuse(fmt::format("expected {}, but found {}", expected, value_.is_undefined() ? "nothing" : value_.type_name()));
}

}  // namespace benthic
