#pragma once

#include <cstdint>
#include <limits>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Reading requests and writing responses:
//
//     const Json json = parse_body(exchange.request().body);
//     const Field body(json);
//     for (const Field& message : body["messages"].required().items()) use(message["role"].text());
//     if (const Field count = body["n"]) job.choices = count.integer(1, kMostChoices);

namespace benthic {

// Keys keep their order, because the order of a schema's keys reaches the prompt.
using Json = nlohmann::ordered_json;

constexpr int kDeepestJson = 128;
constexpr size_t kMostJsonValues = 4'000'000;

// Throws an HttpError unless `text` is one JSON object within the limits above. Its time is linear. Half of a surrogate
// pair, which JavaScript writes when it cuts a string, becomes U+FFFD.
Json parse_body(std::string_view text);
// Compact. Bytes that are not UTF-8 become U+FFFD.
std::string dump(const Json& json);

// A place in a request, which may be empty: absent and null are the same. Reading the wrong type, or reading nothing,
// throws an HttpError with status 400 that names the path. The Json must outlive the field.
class Field {
 public:
  explicit Field(const Json& root) : value_(&root) {}
  explicit Field(Json&&) = delete;

  // An empty field has empty members.
  Field operator[](std::string_view key) const;
  // This field, or if it is empty the other: for two names of one thing.
  Field otherwise(const Field& other) const { return *this ? *this : other; }
  Field required() const;

  explicit operator bool() const;
  bool is_text() const;
  bool is_number() const;
  bool is_boolean() const;
  bool is_array() const;
  bool is_object() const;

  const std::string& text() const;
  bool boolean() const;
  // 3.0 counts as an integer.
  int integer(int lowest = std::numeric_limits<int>::min(), int highest = std::numeric_limits<int>::max()) const;
  double number(double lowest = std::numeric_limits<double>::lowest(),
                double highest = std::numeric_limits<double>::max()) const;
  std::string text_or(std::string_view fallback) const { return *this ? text() : std::string(fallback); }
  bool boolean_or(bool fallback) const { return *this ? boolean() : fallback; }

  // Of an array, and of an object. An empty field has none.
  std::vector<Field> items() const;
  std::vector<std::pair<std::string, Field>> members() const;
  // An object as compact text, such as a schema.
  std::string object_text() const;
  // Null if the field is empty.
  const Json& json() const;

  const std::string& path() const { return path_; }
  // Throws. The message is the path and then `problem`, such as "must be auto or none".
  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  Field(const Json* value, std::string path) : value_(value), path_(std::move(path)) {}
  void expect(bool holds, std::string_view what) const;

  const Json* value_;
  std::string path_;
};

// The prefix and 24 random hexadecimal digits.
std::string random_id(std::string_view prefix);

}  // namespace benthic
