#include <algorithm>

#include "base/error.h"
#include "text/jinja/budget.h"
#include "text/jinja/builtins.h"
#include "text/jinja/format.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"

namespace benthic::jinja {
namespace {

using Self = const Value&;
using Given = const Arguments&;

// The view lives as long as the arguments do.
std::optional<std::string_view> optional_string(const Value& value) {
  if (value.is_absent()) return std::nullopt;
  return value.string();
}

Value list_of(std::vector<MarkedText> parts) {
  return List(std::make_move_iterator(parts.begin()), std::make_move_iterator(parts.end()));
}

template <Sides sides>
Value strip_method(Self self, Given given) {
  return {strip(self.text(), sides, optional_string(given.get(0, "chars"))), self.flavour()};
}

template <auto splitter>
Value split_method(Self self, Given given) {
  return list_of(splitter(self.text(), optional_string(given.get(0, "sep")), given.get(1, "maxsplit", -1).integer()));
}

template <LetterCase letter_case>
Value case_method(Self self, Given) {
  return {change_case(self.text(), letter_case), self.flavour()};
}

// The part of the string that a method's optional `start` and `end` arguments select.
Value window(Self self, Given given) {
  if (given.positional.size() < 2) return self;
  return get_slice(self, given.positional[1], given.get(2, "end", nullptr), nullptr);
}

template <bool at_start>
Value has_affix(Self self, Given given) {
  const Value text = window(self, given);
  const Value affixes = given.required(0, "prefix");
  for (const Value& affix : affixes.is_list() ? elements_of(affixes) : List{affixes}) {
    Budget::spend_bytes(affix.text().size());
    if (at_start ? text.string().starts_with(affix.string()) : text.string().ends_with(affix.string())) return true;
  }
  return false;
}

template <bool at_start>
Value remove_affix(Self self, Given given) {
  const size_t size = has_affix<at_start>(self, given).truth() ? given.required(0, "prefix").text().size() : 0;
  return at_start ? self.text().slice(size, self.text().size()) : self.text().slice(0, self.text().size() - size);
}

template <bool from_left>
Value find_substring(Self self, Given given) {
  const Value text = window(self, given);
  const Value needle = given.required(0, "sub");
  const size_t offset =
      from_left ? find_bytes(text.string(), needle.string()) : find_last_bytes(text.string(), needle.string());
  if (offset == std::string::npos) return -1;
  const Value start = given.get(1, "start", nullptr);
  const size_t skipped = start.is_none() ? 0 : length_of(get_slice(self, nullptr, start, nullptr));
  return Value::count(skipped + count_characters(std::string_view(text.string()).substr(0, offset)));
}

Value index_of_substring(Self self, Given given) {
  Value index = find_substring<true>(self, given);
  if (index.integer() < 0) fail(ErrorKind::invalid_argument, "the substring was not found");
  return index;
}

Value count_substrings(Self self, Given given) {
  const Value text = window(self, given);
  const Value needle = given.required(0, "sub");
  return Value::count(needle.truth() ? split(text.text(), needle.string(), -1).size() - 1 : length_of(text) + 1);
}

template <bool from_left>
Value partition(Self self, Given given) {
  const Value separator = given.required(0, "sep");
  const std::vector<MarkedText> parts = (from_left ? split : split_from_right)(self.text(), separator.string(), 1);
  if (parts.size() == 1) return {from_left ? List{self, "", ""} : List{"", "", self}, Value::Flavour::tuple};
  const MarkedText middle = self.text().slice(parts[0].size(), self.text().size() - parts[1].size());
  return {List{parts[0], middle, parts[1]}, Value::Flavour::tuple};
}

Value join(Self self, Given given) {
  const List parts = elements_of(given.required(0, "iterable"));
  MarkedText result;
  for (const Value& part : parts) {
    if (&part != parts.data()) result.append(self.text());
    result.append(part.text());
  }
  return result;
}

size_t count_matching(Self self, bool (*matches)(char32_t)) {
  const std::vector<size_t> offsets = character_offsets(self.string());
  return std::count_if(offsets.begin(), offsets.end() - 1,
                       [&](size_t offset) { return matches(character_at(self.string(), offset).code_point); });
}

bool is_letter_or_digit(char32_t code) { return is_letter(code) || is_digit(code); }

template <bool (*matches)(char32_t)>
Value consists_of(Self self, Given) {
  return self.truth() && count_matching(self, matches) == length_of(self);
}

template <bool (*wanted)(char32_t), bool (*unwanted)(char32_t)>
Value has_case(Self self, Given) {
  return count_matching(self, wanted) > 0 && count_matching(self, unwanted) == 0;
}

Value replace_method(Self self, Given given) {
  return replace(self.text(), given.required(0, "old").string(), given.required(1, "new").text(),
                 given.get(2, "count", -1).integer());
}

Value split_lines_method(Self self, Given given) {
  return list_of(split_lines(self.text(), given.get(0, "keepends").truth()));
}

constexpr NamedMethod kStringMethods[] = {
    {"strip", strip_method<Sides::both>},
    {"lstrip", strip_method<Sides::left>},
    {"rstrip", strip_method<Sides::right>},
    {"split", split_method<split>},
    {"rsplit", split_method<split_from_right>},
    {"splitlines", split_lines_method},
    {"startswith", has_affix<true>},
    {"endswith", has_affix<false>},
    {"removeprefix", remove_affix<true>},
    {"removesuffix", remove_affix<false>},
    {"replace", replace_method},
    {"upper", case_method<LetterCase::upper>},
    {"lower", case_method<LetterCase::lower>},
    {"capitalize", case_method<LetterCase::capitalized>},
    {"title", case_method<LetterCase::title>},
    {"find", find_substring<true>},
    {"rfind", find_substring<false>},
    {"index", index_of_substring},
    {"count", count_substrings},
    {"partition", partition<true>},
    {"rpartition", partition<false>},
    {"join", join},
    {"format", [](Self self, Given given) -> Value { return format_with_braces(self.text(), given); }},
    {"isspace", consists_of<is_space>},
    {"isdigit", consists_of<is_digit>},
    {"isalpha", consists_of<is_letter>},
    {"isalnum", consists_of<is_letter_or_digit>},
    {"isupper", has_case<is_upper, is_lower>},
    {"islower", has_case<is_lower, is_upper>},
};

Value get_entry(Self self, Given given) {
  const Value* entry = self.map().find(given.required(0, "key"));
  return entry != nullptr ? *entry : given.get(1, "default", nullptr);
}

Value values_of(Self self, Given) {
  List values;
  for (const auto& entry : self.map()) values.push_back(entry.second);
  return values;
}

constexpr NamedMethod kDictionaryMethods[] = {
    {"get", get_entry},
    {"items", [](Self self, Given) -> Value { return items_of(self.map()); }},
    {"keys", [](Self self, Given) -> Value { return elements_of(self); }},
    {"values", values_of},
    {"copy", [](Self self, Given) -> Value { return self.map(); }},
};

Value index_of_element(Self self, Given given) {
  const auto found = std::find(self.list().begin(), self.list().end(), given.required(0, "value"));
  if (found == self.list().end()) fail(ErrorKind::invalid_argument, "the value is not in the list");
  return Value::count(found - self.list().begin());
}

Value count_elements(Self self, Given given) {
  return Value::count(std::count(self.list().begin(), self.list().end(), given.required(0, "value")));
}

constexpr NamedMethod kListMethods[] = {
    {"index", index_of_element},
    {"count", count_elements},
    {"copy", [](Self self, Given) -> Value { return self.list(); }},
};

Value extend_with(Self self, const List& elements) {
  Budget::spend_bytes(elements.size() * sizeof(Value));
  self.mutable_list().insert(self.list().end(), elements.begin(), elements.end());
  return nullptr;
}

Value pop_element(Self self, Given given) {
  const int64_t index = given.get(0, "index", -1).integer();
  Value element = get_item(self, index);
  if (element.is_undefined()) fail(ErrorKind::invalid_argument, "the list has no element {} to pop", index);
  const auto position = index < 0 ? self.list().end() + index : self.list().begin() + index;
  Budget::spend_bytes((self.list().end() - position) * sizeof(Value));
  self.mutable_list().erase(position);
  return element;
}

constexpr NamedMethod kListMutators[] = {
    {"append", [](Self self, Given given) { return extend_with(self, {given.required(0, "object")}); }},
    {"extend", [](Self self, Given given) { return extend_with(self, elements_of(given.required(0, "iterable"))); }},
    {"pop", pop_element},
};

Value pop_entry(Self self, Given given) {
  const Value key = given.required(0, "key");
  Value entry = self.map().find(key) != nullptr ? *self.map().find(key) : given.required(1, "default");
  self.mutable_map().erase(key);
  return entry;
}

Value update(Self self, Given given) {
  const Value additions = dictionary_from(given);
  for (const auto& [key, value] : additions.map()) self.mutable_map().set(key, value);
  return nullptr;
}

constexpr NamedMethod kDictionaryMutators[] = {{"pop", pop_entry}, {"update", update}};

}  // namespace

Method find_method(const Value& object, std::string_view name) {
  if (object.is_string()) return look_up(kStringMethods, name);
  if (object.is_dictionary()) return look_up(kDictionaryMethods, name);
  return object.is_list() ? look_up(kListMethods, name) : nullptr;
}

Method find_mutator(const Value& object, std::string_view name) {
  if (object.is_dictionary()) return look_up(kDictionaryMutators, name);
  return object.is_list() && object.flavour() == Value::Flavour::plain ? look_up(kListMutators, name) : nullptr;
}

}  // namespace benthic::jinja
