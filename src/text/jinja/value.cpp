#include "text/jinja/value.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "text/jinja/budget.h"

namespace benthic::jinja {
namespace {

constexpr int kMaxHeight = 200;
constexpr size_t kMaxUnindexedEntries = 16;
constexpr size_t kAllocationOverhead = 64;

bool same_entries(const Map& left, const Map& right) {
  return left.size() == right.size() && std::all_of(left.begin(), left.end(), [&](const Map::Entry& entry) {
           const Value* other = right.find(entry.first);
           return other != nullptr && *other == entry.second;
         });
}

}  // namespace

Value::Value(MarkedText text, Flavour flavour) : type_(Type::string), flavour_(flavour) {
  Budget::spend_bytes(kAllocationOverhead);
  data_ = std::make_shared<MarkedText>(std::move(text));
}

Value::Value(List list, Flavour flavour) : type_(Type::list), flavour_(flavour) {
  Budget::spend_bytes(kAllocationOverhead + list.size() * sizeof(Value));
  for (const Value& element : list) rise_above(element);
  data_ = std::make_shared<List>(std::move(list));
}

Value::Value(Map map, Flavour flavour) : type_(Type::map), flavour_(flavour) {
  Budget::spend_bytes(kAllocationOverhead + map.size() * sizeof(Map::Entry));
  for (const auto& [key, value] : map) {
    rise_above(key);
    rise_above(value);
  }
  data_ = std::make_shared<Map>(std::move(map));
}

Value Value::function(Function body) { return function(std::move(body), {}); }

Value Value::function(Function body, const Value& captured, Flavour flavour) {
  // Each turn of a loop makes an object, and drops it.
  if (flavour != Flavour::object) Budget::spend_bytes(2 * kAllocationOverhead);
  Value value;
  value.rise_above(captured);
  value.flavour_ = flavour;
  value.type_ = Type::function;
  value.data_ = std::make_shared<Function>(std::move(body));
  return value;
}

Value Value::huge_integer(std::string_view digits) {
  Value value(MarkedText(digits), Flavour::huge);
  value.type_ = Type::real;
  return value;
}

void Value::rise_above(const Value& child) {
  if (child.height_ == kMaxHeight) fail(ErrorKind::invalid_argument, "nested more than {} levels deep", kMaxHeight);
  height_ = std::max<uint16_t>(height_, child.height_ + 1);
}

const char* Value::type_name() const {
  constexpr const char* names[] = {"an undefined value", "none",   "a boolean",    "an integer", "a float",
                                   "a string",           "a list", "a dictionary", "a function"};
  return flavour_ == Flavour::object ? "a namespace" : names[static_cast<int>(type_)];
}

template <class Payload>
Payload& Value::payload(Type expected, const char* expected_name) const {
  if (type_ != expected) fail(ErrorKind::invalid_argument, "expected {}, but found {}", expected_name, type_name());
  return *static_cast<Payload*>(data_.get());
}

bool Value::truth() const {
  if (is_absent()) return false;
  if (is_number()) return real() != 0;
  if (is_string()) return !text().empty();
  if (is_list()) return flavour_ == Flavour::generator || !list().empty();
  return !is_dictionary() || !map().empty();
}

int64_t Value::integer() const {
  if (!is_integral()) fail(ErrorKind::invalid_argument, "expected an integer, but found {}", type_name());
  return number_;
}

double Value::real() const {
  if (!is_number()) fail(ErrorKind::invalid_argument, "expected a number, but found {}", type_name());
  if (is_integral()) return static_cast<double>(integer());
  if (flavour_ != Flavour::huge) return std::bit_cast<double>(number_);
  double real = HUGE_VAL;
  std::from_chars(string().data(), string().data() + string().size(), real);
  return real;
}

const MarkedText& Value::text() const {
  return payload<MarkedText>(flavour_ == Flavour::huge ? Type::real : Type::string, "a string");
}

const List& Value::list() const { return mutable_list(); }

const Map& Value::map() const { return mutable_map(); }

List& Value::mutable_list() const { return payload<List>(Type::list, "a list"); }

Map& Value::mutable_map() const { return payload<Map>(Type::map, "a dictionary"); }

Value Value::call(const Arguments& arguments) const {
  return payload<Function>(Type::function, "a function")(arguments);
}

Value Value::marked_copy() const {
  const Nesting nesting;
  if (is_string()) return MarkedText(string(), true);
  if (is_list()) {
    List copy;
    for (const Value& element : list()) copy.push_back(element.marked_copy());
    return copy;
  }
  if (is_dictionary()) {
    Map copy;
    for (const auto& [key, value] : map()) copy.set(key.marked_copy(), value.marked_copy());
    return copy;
  }
  return *this;
}

bool Value::is_same_object(const Value& other) const {
  return type_ == other.type_ && number_ == other.number_ && data_ == other.data_;
}

bool Value::operator==(const Value& other) const {
  const Nesting nesting;
  if (is_integral() && other.is_integral()) return integer() == other.integer();
  if (is_number() && other.is_number()) return real() == other.real();
  if (type_ != other.type_) return false;
  if (is_string()) {
    if (text().size() == other.text().size()) Budget::spend_bytes(text().size());
    return string() == other.string();
  }
  if (is_list()) return flavour_ == other.flavour_ && list() == other.list();
  if (is_dictionary() && other.is_dictionary()) return same_entries(map(), other.map());
  return is_same_object(other);
}

Map::Map(std::initializer_list<Entry> entries) {
  for (const auto& [key, value] : entries) set(key, value);
}

const Value* Map::find(const Value& key) const {
  const size_t index = index_of(key);
  return index < size() ? &entries_[index].second : nullptr;
}

const Value* Map::find_name(std::string_view key) const {
  const size_t index = index_of_name(key);
  return index < size() ? &entries_[index].second : nullptr;
}

void Map::set(Value key, Value value) {
  if (const size_t index = index_of(key); index < size()) {
    entries_[index].second = std::move(value);
    return;
  }
  entries_.emplace_back(std::move(key), std::move(value));
  index_new_entries(size() == kMaxUnindexedEntries + 1 ? 0 : size() - 1);
}

void Map::erase(const Value& key) {
  const size_t index = index_of(key);
  if (index == size()) return;
  Budget::spend_steps(size());
  index_.clear();
  entries_.erase(entries_.begin() + index);
  index_new_entries(0);
}

size_t Map::index_of(const Value& key) const {
  if (key.is_string()) return index_of_name(key.string());
  return std::find_if(begin(), end(), [&](const Entry& entry) { return entry.first == key; }) - begin();
}

size_t Map::index_of_name(std::string_view key) const {
  Budget::spend_steps(key.size() / 64);
  if (size() > kMaxUnindexedEntries) {
    const auto found = index_.find(key);
    return found == index_.end() ? size() : found->second;
  }
  const auto has_key = [&](const Entry& entry) { return entry.first.is_string() && entry.first.string() == key; };
  return std::find_if(begin(), end(), has_key) - begin();
}

// The views stay valid in copies of the map too, because copies of a key share its bytes.
void Map::index_new_entries(size_t first) {
  if (size() <= kMaxUnindexedEntries) return;
  for (size_t index = first; index < size(); ++index) {
    if (entries_[index].first.is_string()) index_.emplace(entries_[index].first.string(), index);
  }
}

Value Arguments::get(size_t position, std::string_view name, Value fallback) const {
  if (position < positional.size()) return positional[position];
  const Value* value = named.find_name(name);
  if (value != nullptr) return *value;
  return fallback;
}

Value Arguments::required(size_t position, std::string_view name) const {
  if (position >= positional.size() && named.find_name(name) == nullptr) {
    fail(ErrorKind::invalid_argument, "the argument '{}' is missing", name);
  }
  return get(position, name);
}

}  // namespace benthic::jinja
