#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "text/jinja/budget.h"
#include "text/jinja/builtins.h"
#include "text/jinja/format.h"
#include "text/jinja/json.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"
#include "text/jinja/strings.h"

namespace benthic::jinja {
namespace {

using Self = const Value&;
using Given = const Arguments&;
using Flavour = Value::Flavour;

Value as_string(Self self, Given = {}) { return self.is_string() ? self : to_text(self); }

Value call_string_method(Self self, std::string_view name, Given given) {
  const Value text = as_string(self);
  return find_method(text, name)(text, given);
}

MarkedText indentation(const Value& width) {
  return width.is_string() ? to_text(width) : repeat(MarkedText(" "), width.integer());
}

// transformers replaces Jinja's filter, which sorts keys and escapes HTML, with json.dumps.
Value tojson(Self self, Given given) {
  JsonStyle style{.ensure_ascii = given.get(0, "ensure_ascii").truth(), .sort_keys = given.get(3, "sort_keys").truth()};
  if (const Value indent = given.get(1, "indent"); !indent.is_absent()) {
    style.indent = indentation(indent);
    style.item_separator = MarkedText(",");
  }
  if (const Value separators = given.get(2, "separators"); !separators.is_absent()) {
    style.item_separator = get_item(separators, 0).text();
    style.key_separator = get_item(separators, 1).text();
    Budget::spend_bytes(style.item_separator.size() + style.key_separator.size());
  }
  return to_json(self, style);
}

Value from_json(Self self, Given) {
  const Value document = parse_json(self.string());
  return self.text().marks().empty() ? document : document.marked_copy();
}

Value default_value(Self self, Given given) {
  const bool replaced = self.is_undefined() || (given.get(1, "boolean").truth() && !self.truth());
  return replaced ? given.get(0, "default_value", "") : self;
}

Value replace_filter(Self self, Given given) {
  const Value count = given.get(2, "count");
  return replace(to_text(self), to_text(given.required(0, "old")).bytes(), to_text(given.required(1, "new")),
                 count.is_absent() ? -1 : count.integer());
}

Value indent(Self self, Given given) {
  const MarkedText prefix = indentation(given.get(0, "width", 4));
  const bool indents_first = given.get(1, "first").truth();
  const bool indents_blank = given.get(2, "blank").truth();
  MarkedText text = self.text();
  text.append("\n");
  const std::vector<MarkedText> lines = split_lines(text, false);
  MarkedText result;
  for (const MarkedText& line : lines) {
    const bool is_first = &line == lines.data();
    if (!is_first) result.append("\n", !text.marks().empty());
    if (is_first ? indents_first : indents_blank || !line.empty()) result.append(prefix);
    result.append(line);
  }
  return result;
}

Value format_filter(Self self, Given given) {
  return format_with_percent(to_text(self),
                             given.named.empty() ? Value(given.positional, Flavour::tuple) : given.named);
}

Value escape(Self self, Given) {
  return self.flavour() == Flavour::markup ? self : Value(escape_html(to_text(self)), Flavour::markup);
}

template <class Number, class... Base>
std::optional<Number> parse_number(std::string_view text, Base... base) {
  Budget::spend_bytes(text.size());
  text = strip(text, Sides::both);
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  if (problem != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::optional<double> as_real(Self self) {
  if (self.is_string()) return parse_number<double>(self.string());
  return self.is_number() || self.is_undefined() ? std::optional(self.real()) : std::nullopt;
}

Value float_filter(Self self, Given given) {
  const std::optional<double> real = as_real(self);
  return real ? *real : given.get(0, "default", 0.0);
}

Value int_filter(Self self, Given given) {
  if (self.is_integral()) return self.integer();
  if (self.is_string()) {
    const int base = static_cast<int>(std::clamp<int64_t>(given.get(1, "base", 10).integer(), 2, 36));
    if (const std::optional<int64_t> integer = parse_number<int64_t>(self.string(), base)) return *integer;
  }
  const std::optional<double> real = as_real(self);
  if (!real || !std::isfinite(*real)) return given.get(0, "default", 0);
  if (std::abs(*real) < 9e18) return static_cast<int64_t>(*real);
  return self.flavour() == Flavour::huge ? self : Value::huge_integer(fmt::format("{:.0f}", *real));
}

Value round_filter(Self self, Given given) {
  const int precision = static_cast<int>(std::clamp<int64_t>(given.get(0, "precision", 0).integer(), -300, 300));
  const Value method = given.get(1, "method", "common");
  const double scale = std::pow(10.0, precision);
  if (method == "ceil") return std::ceil(self.real() * scale) / scale;
  if (method == "floor") return std::floor(self.real() * scale) / scale;
  if (precision < 0) {
    const double unit = std::pow(10.0, -precision);
    const Value rounded = std::nearbyint(self.real() / unit) * unit;
    return self.is_integral() ? int_filter(rounded, {}) : rounded;
  }
  // Printing rounds the exact value, as Python does; scaling first would round twice.
  return self.is_integral() ? self : float_filter(fmt::format("{:.{}f}", self.real(), precision), {});
}

Value absolute(Self self, Given) {
  return self.is_integral() ? apply(Operator::multiply, self, self.integer() < 0 ? -1 : 1) : std::abs(self.real());
}

constexpr NamedMethod kFilters[] = {
    {"tojson", tojson},
    {"trim", [](Self self, Given given) { return call_string_method(self, "strip", given); }},
    {"string", as_string},
    {"default", default_value},
    {"d", default_value},
    {"safe", [](Self self, Given) { return Value(to_text(self), Flavour::markup); }},
    {"escape", escape},
    {"e", escape},
    {"upper", [](Self self, Given given) { return call_string_method(self, "upper", given); }},
    {"lower", [](Self self, Given given) { return call_string_method(self, "lower", given); }},
    {"capitalize", [](Self self, Given given) { return call_string_method(self, "capitalize", given); }},
    {"title", [](Self self, Given) -> Value { return change_case(to_text(self), LetterCase::title_filter); }},
    {"replace", replace_filter},
    {"indent", indent},
    {"format", format_filter},
    {"from_json", from_json},
    {"int", int_filter},
    {"float", float_filter},
    {"round", round_filter},
    {"abs", absolute},
};

}  // namespace

Value apply_filter(std::string_view name, const Value& subject, const Arguments& arguments) {
  const Nesting nesting;
  Method filter = look_up(kFilters, name);
  if (filter == nullptr) filter = find_sequence_filter(name);
  if (filter == nullptr) fail(ErrorKind::unsupported, "there is no filter '{}'", name);
  return filter(subject, arguments);
}

}  // namespace benthic::jinja
