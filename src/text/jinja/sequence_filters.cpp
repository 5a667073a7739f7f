#include <algorithm>
#include <charconv>

#include "text/jinja/budget.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"
#include "text/jinja/strings.h"

namespace benthic::jinja {
namespace {

using Self = const Value&;
using Given = const Arguments&;

Value generator(List elements) { return {std::move(elements), Value::Flavour::generator}; }

// Follows a path such as "function.name" or "pair.0". An absent path leads to the value itself.
Value follow(Value value, const Value& path) {
  if (path.is_absent()) return value;
  if (!path.is_string()) return get_item(value, path);
  for (const MarkedText& part : split(path.text(), ".", -1)) {
    int64_t index = 0;
    const char* end = part.bytes().data() + part.size();
    const bool is_index = std::from_chars(part.bytes().data(), end, index).ptr == end && !part.empty();
    value = get_item(value, is_index ? Value(index) : Value(part));
  }
  return value;
}

struct Keyed {
  Value key;
  Value element;

  bool operator<(const Keyed& other) const { return is_less(key, other.key); }
};

std::vector<Keyed> with_keys(const List& elements, const Value& path, const Value& case_sensitive) {
  std::vector<Keyed> keyed;
  for (const Value& element : elements) {
    Value key = follow(element, path);
    if (key.is_string() && !case_sensitive.truth()) key = change_case(key.text(), LetterCase::lower);
    keyed.push_back({std::move(key), element});
  }
  return keyed;
}

Value sorted(std::vector<Keyed> keyed, bool descending) {
  std::stable_sort(keyed.begin(), keyed.end(),
                   [&](const Keyed& left, const Keyed& right) { return descending ? right < left : left < right; });
  List elements;
  for (Keyed& entry : keyed) elements.push_back(std::move(entry.element));
  return elements;
}

Value sort(Self self, Given given) {
  return sorted(with_keys(elements_of(self), given.get(2, "attribute"), given.get(1, "case_sensitive")),
                given.get(0, "reverse").truth());
}

Value dictsort(Self self, Given given) {
  const int part = given.get(1, "by") == "value" ? 1 : 0;
  return sorted(with_keys(items_of(self.map()), part, given.get(0, "case_sensitive")), given.get(2, "reverse").truth());
}

Value unique(Self self, Given given) {
  Map seen;
  List elements;
  for (const Keyed& entry : with_keys(elements_of(self), given.get(1, "attribute"), given.get(0, "case_sensitive"))) {
    if (seen.find(entry.key) != nullptr) continue;
    seen.set(entry.key, true);
    elements.push_back(entry.element);
  }
  return generator(std::move(elements));
}

template <bool largest>
Value extreme(Self self, Given given) {
  const auto keyed = with_keys(elements_of(self), given.get(1, "attribute"), given.get(0, "case_sensitive"));
  if (keyed.empty()) return {};
  return (largest ? std::max_element(keyed.begin(), keyed.end()) : std::min_element(keyed.begin(), keyed.end()))
      ->element;
}

Value sum(Self self, Given given) {
  Value total = given.get(1, "start", 0);
  for (const Value& element : elements_of(self)) {
    total = apply(Operator::add, total, follow(element, given.get(0, "attribute")));
  }
  return total;
}

Value join(Self self, Given given) {
  const MarkedText separator = to_text(given.get(0, "d"));
  const List elements = elements_of(self);
  MarkedText result;
  for (const Value& element : elements) {
    if (&element != elements.data()) result.append(separator);
    append_text(result, follow(element, given.get(1, "attribute")));
  }
  return result;
}

Arguments after_first(size_t count, Given given) {
  Budget::spend_steps(given.positional.size() + given.named.size());
  const auto first = given.positional.begin() + std::min(count, given.positional.size());
  return {List(first, given.positional.end()), given.named};
}

// Jinja's lazy filters take anything false, such as none, for an empty sequence.
List elements_if_any(Self self) { return self.truth() ? elements_of(self) : List(); }

Value map(Self self, Given given) {
  const Arguments rest = after_first(1, given);
  List elements = elements_if_any(self);
  for (Value& element : elements) {
    if (given.positional.empty()) {
      element = follow(element, given.required(0, "attribute"));
      if (const Value fallback = given.get(1, "default"); element.is_undefined() && !fallback.is_none())
        element = fallback;
    } else {
      element = apply_filter(given.positional[0].string(), element, rest);
    }
  }
  return generator(std::move(elements));
}

template <bool keeps_matches, bool by_attribute>
Value select(Self self, Given given) {
  const Value path = by_attribute ? given.required(0, "attribute") : Value();
  const Value test = given.get(by_attribute ? 1 : 0, "test");
  const Arguments rest = after_first(by_attribute ? 2 : 1, given);
  List elements = elements_if_any(self);
  std::erase_if(elements, [&](const Value& element) {
    const Value subject = follow(element, path);
    return (test.is_undefined() ? subject.truth() : apply_test(test.string(), subject, rest)) != keeps_matches;
  });
  return generator(std::move(elements));
}

Value reverse(Self self, Given) {
  if (self.is_string()) return get_slice(self, nullptr, nullptr, -1);
  const List elements = elements_of(self);
  return generator(List(elements.rbegin(), elements.rend()));
}

template <int index>
Value end_element(Self self, Given) {
  return get_item(self.is_list() || self.is_string() ? self : elements_of(self), index);
}

Value length(Self self, Given) { return Value::count(length_of(self)); }

constexpr NamedMethod kSequenceFilters[] = {
    {"length", length},
    {"count", length},
    {"items", [](Self self, Given) { return generator(self.is_undefined() ? List() : items_of(self.map())); }},
    {"list", [](Self self, Given) -> Value { return elements_of(self); }},
    {"join", join},
    {"first", end_element<0>},
    {"last", end_element<-1>},
    {"map", map},
    {"select", select<true, false>},
    {"reject", select<false, false>},
    {"selectattr", select<true, true>},
    {"rejectattr", select<false, true>},
    {"sort", sort},
    {"dictsort", dictsort},
    {"unique", unique},
    {"reverse", reverse},
    {"min", extreme<false>},
    {"max", extreme<true>},
    {"sum", sum},
};

}  // namespace

Method find_sequence_filter(std::string_view name) { return look_up(kSequenceFilters, name); }

}  // namespace benthic::jinja
