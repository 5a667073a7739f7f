#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/jinja/value.h"

namespace benthic {

// Keeps the order of keys and every digit of an integer, both of which a model sees.
using Json = jinja::Value;
using JsonObject = jinja::Map;
using JsonArray = jinja::List;

// One line of valid UTF-8, in which every control character and line separator is escaped.
std::string dump_json(const Json& value);

// Undefined unless `value` is an object that has the member. For input that is read leniently.
Json member(const Json& value, std::string_view name);
// Empty unless the member is a string.
std::string text_member(const Json& value, std::string_view name);

// A value and its place in a document. Asking for the wrong type throws an Error that names the place.
class JsonField {
 public:
  // `document` begins each error.
  static JsonField parse(std::string_view text, std::string_view document);

  const Json& value() const { return value_; }
  // Neither missing nor null.
  explicit operator bool() const { return !value_.is_absent(); }

  JsonField operator[](std::string_view name) const;
  const JsonObject& object() const;
  const std::string& string() const;
  bool boolean() const;
  int64_t integer() const;
  // These take an absent value for an empty one.
  std::string string_or_empty() const { return *this ? string() : ""; }
  std::vector<JsonField> items() const;
  std::vector<std::pair<std::string, JsonField>> members() const;

  // The document and the path, as errors begin.
  std::string place() const;
  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  JsonField(Json value, std::string document, std::string path);
  void expect(bool holds, const char* expected) const;

  Json value_;
  std::string document_;
  std::string path_;
};

}  // namespace benthic
