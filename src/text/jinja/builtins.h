#pragma once

#include <ctime>
#include <string_view>

#include "text/jinja/value.h"

// What a template can call by name. Each look-up gives null for a name that it does not know.
namespace benthic::jinja {

using Method = Value (*)(const Value& subject, const Arguments& arguments);

Method find_method(const Value& object, std::string_view name);
// The methods that change their object, such as list.append.
Method find_mutator(const Value& object, std::string_view name);
Method find_sequence_filter(std::string_view name);

Map make_globals(std::time_t now);
// dict(arguments)
Value dictionary_from(const Arguments& arguments);

// These throw if the name is unknown.
Value apply_filter(std::string_view name, const Value& subject, const Arguments& arguments);
bool apply_test(std::string_view name, const Value& subject, const Arguments& arguments);

// For the tables behind the look-ups, whose entries have a `name` and a `body`.
template <class Entry, size_t size>
auto look_up(const Entry (&table)[size], std::string_view name) -> decltype(table[0].body) {
  for (const Entry& entry : table) {
    if (entry.name == name) return entry.body;
  }
  return nullptr;
}

struct NamedMethod {
  std::string_view name;
  Method body;
};

}  // namespace benthic::jinja
