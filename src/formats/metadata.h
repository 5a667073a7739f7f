#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/value.h"

namespace benthic {

// A model's settings, by key. Copies are cheap.
// A getter throws an Error that names the origin and the key if the value has the wrong type, or if the key is missing
// and there is no fallback.
class Metadata {
 public:
  using Entries = std::map<std::string, Value, std::less<>>;

  Metadata() = default;
  // `origin` is the file that errors name.
  explicit Metadata(std::string origin) : origin_(std::move(origin)) {}

  const std::string& origin() const { return origin_; }
  const Entries& entries() const { return entries_; }
  bool contains(std::string_view key) const { return find(key) != nullptr; }
  const Value* find(std::string_view key) const;
  const Value& at(std::string_view key) const;

  int64_t integer(std::string_view key) const;
  int64_t integer(std::string_view key, int64_t fallback) const;
  // For sizes and counts: also throws if the value is outside [lowest, highest].
  int64_t integer_between(std::string_view key, int64_t lowest, int64_t highest) const;
  double number(std::string_view key) const;
  double number(std::string_view key, double fallback) const;
  bool flag(std::string_view key) const;
  bool flag(std::string_view key, bool fallback) const;
  std::string text(std::string_view key) const;
  std::string text(std::string_view key, std::string_view fallback) const;

  // These take a single value as an array of one. Flags count as the integers 0 and 1.
  std::vector<int64_t> integers(std::string_view key) const;
  std::vector<double> numbers(std::string_view key) const;
  // Valid while any copy of the value lives.
  const StringList& texts(std::string_view key) const;

  // Adds or replaces: set("llama.block_count", uint32_t{30}).
  void set(std::string_view key, Value value);
  void erase(std::string_view key);
  // Sets every entry of `other`.
  void merge(const Metadata& other);
  // The entries whose keys start with `prefix`, such as "text_config.", under the rest of their keys.
  Metadata under(std::string_view prefix) const;

 private:
  [[noreturn]] void fail_as_not(std::string_view key, std::string_view expected) const;

  std::string origin_ = "the model";
  std::string prefix_;  // what under() took off the keys; errors put it back
  Entries entries_;
};

// A JSON object, such as config.json, with dotted keys: "text_config.rope_parameters.rope_theta".
// A null is left out. An array of numbers, of flags or of strings stays an array; the elements of any other are
// numbered: "layers.0.size".
Metadata metadata_from_json(std::string_view json, std::string origin);

}  // namespace benthic
