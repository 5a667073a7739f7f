#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "text/jinja/marked_text.h"

namespace benthic::jinja {

class Value;
class Map;
struct Arguments;
using List = std::vector<Value>;
using Function = std::function<Value(const Arguments&)>;

// A Python value, as a template sees it; also any JSON document, with the order of its keys. Copies share their
// contents. Asking for the wrong type throws.
class Value {
 public:
  enum class Type { undefined, none, boolean, integer, real, string, list, map, function };
  // Python types that share a Type but differ in a detail that templates can see.
  enum class Flavour : uint8_t {
    plain,
    markup,     // a string that `safe` returned: `+` escapes its other operand
    tuple,      // a list that prints in parentheses
    generator,  // a list that a filter returned: true even when empty
    object,     // has attributes: a map that is a namespace, or a function from their names to them
    huge,       // a real read from an integer beyond 64 bits: prints as it was written
  };

  Value() = default;  // undefined
  Value(std::nullptr_t) : type_(Type::none) {}
  Value(bool boolean) : type_(Type::boolean), number_(boolean) {}
  Value(int integer) : Value(int64_t{integer}) {}
  Value(int64_t integer) : type_(Type::integer), number_(integer) {}
  Value(double real) : type_(Type::real), number_(std::bit_cast<int64_t>(real)) {}
  Value(const char* text) : Value(MarkedText(text)) {}
  Value(const std::string& text) : Value(MarkedText(text)) {}
  Value(MarkedText text, Flavour flavour = Flavour::plain);
  Value(List list, Flavour flavour = Flavour::plain);
  Value(Map map, Flavour flavour = Flavour::plain);
  static Value function(Function body);
  // `captured` is the value that the body holds.
  static Value function(Function body, const Value& captured, Flavour flavour = Flavour::plain);
  static Value huge_integer(std::string_view digits);
  static Value count(size_t count) { return static_cast<int64_t>(count); }

  Type type() const { return type_; }
  Flavour flavour() const { return flavour_; }
  bool is_undefined() const { return type_ == Type::undefined; }
  bool is_none() const { return type_ == Type::none; }
  bool is_absent() const { return is_undefined() || is_none(); }
  bool is_integral() const { return type_ == Type::boolean || type_ == Type::integer; }
  bool is_number() const { return is_integral() || type_ == Type::real; }
  bool is_string() const { return type_ == Type::string; }
  bool is_list() const { return type_ == Type::list; }
  bool is_dictionary() const { return type_ == Type::map && flavour_ != Flavour::object; }
  // Such as "a string", for messages.
  const char* type_name() const;

  bool truth() const;
  int64_t integer() const;
  double real() const;
  const MarkedText& text() const;
  const std::string& string() const { return text().bytes(); }
  const List& list() const;
  const Map& map() const;
  Value call(const Arguments& arguments) const;

  // Changes show in every copy, as in Python. A container that is made to hold itself must be emptied to be freed.
  List& mutable_list() const;
  Map& mutable_map() const;

  // A deep copy whose strings, keys included, are all marked as coming from a message.
  Value marked_copy() const;
  bool is_same_object(const Value& other) const;
  bool operator==(const Value& other) const;

 private:
  template <class Payload>
  Payload& payload(Type expected, const char* expected_name) const;
  void rise_above(const Value& child);

  Type type_ = Type::undefined;
  Flavour flavour_ = Flavour::plain;
  uint16_t height_ = 0;  // levels of containers, which bounds the recursion of the destructor
  int64_t number_ = 0;   // an integer, or the bits of a real
  std::shared_ptr<void> data_;
};

// Entries in the order in which their keys were first set.
class Map {
 public:
  using Entry = std::pair<Value, Value>;

  Map() = default;
  Map(std::initializer_list<Entry> entries);

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  // Null if the key is missing.
  const Value* find(const Value& key) const;
  const Value* find_name(std::string_view key) const;
  void set(Value key, Value value);
  void erase(const Value& key);

 private:
  size_t index_of(const Value& key) const;
  size_t index_of_name(std::string_view key) const;
  void index_new_entries(size_t first);

  std::vector<Entry> entries_;
  std::unordered_map<std::string_view, size_t> index_;  // of the string keys, once there are many
};

struct Arguments {
  List positional;
  Map named;

  // The argument at that position or with that name.
  Value get(size_t position, std::string_view name, Value fallback = {}) const;
  Value required(size_t position, std::string_view name) const;
};

}  // namespace benthic::jinja
