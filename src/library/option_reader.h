#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "benthic/benthic.h"

namespace benthic {

// Each throws, naming the option, unless the whole text is such a value.
void parse_option(std::string_view name, std::string_view text, std::string& out);
void parse_option(std::string_view name, std::string_view text, bool& out);
void parse_option(std::string_view name, std::string_view text, int& out);
void parse_option(std::string_view name, std::string_view text, int64_t& out);
void parse_option(std::string_view name, std::string_view text, uint64_t& out);
void parse_option(std::string_view name, std::string_view text, float& out);
void parse_option(std::string_view name, std::string_view text, double& out);

// A caller's list of options. Where a name occurs twice, the later value counts.
class OptionReader {
 public:
  explicit OptionReader(const benthic_option* options) { add(options); }
  void add(const benthic_option* options);

  // These leave `out` as it is if the option was not given.
  template <class Value>
  void read(const char* name, Value& out) {
    for (const std::string& text : all(name)) parse_option(name, text, out);
  }
  template <class Value>
  void read(const char* name, std::optional<Value>& out) {
    for (const std::string& text : all(name)) parse_option(name, text, out.emplace());
  }
  template <class Value>
  void read_within(const char* name, Value& out, int least, int most) {
    std::optional<int> value;
    read(name, value);
    if (value) out = checked_range(name, *value, least, most);
  }
  // `words` are in the order of the enumeration.
  template <class Enumeration>
  std::optional<Enumeration> choice(const char* name, std::initializer_list<std::string_view> words) {
    std::optional<Enumeration> chosen;
    for (const std::string& text : all(name)) chosen = static_cast<Enumeration>(index_of(name, text, words));
    return chosen;
  }
  std::vector<std::string> all(const char* name);

  // Throws if an option was given that nothing asked for.
  void finish() const;

  static int checked_range(const char* name, int value, int least, int most);

 private:
  static int index_of(const char* name, std::string_view text, std::initializer_list<std::string_view> words);

  std::vector<std::pair<std::string, std::string>> given_;
  std::vector<std::string_view> known_;
};

}  // namespace benthic
