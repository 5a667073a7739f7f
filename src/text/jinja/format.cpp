#include "text/jinja/format.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "text/jinja/budget.h"
#include "text/jinja/print.h"
#include "text/jinja/strings.h"

namespace benthic::jinja {
namespace {

constexpr size_t npos = std::string_view::npos;

// The part of Python's format specification that both notations can express.
struct Specification {
  char fill = ' ';
  char align = 0;
  std::string sign;
  int width = 0;
  int precision = -1;
  char type = 0;
};

bool take(std::string_view& text, std::string_view choices, char& taken) {
  if (text.empty() || choices.find(text.front()) == npos) return false;
  taken = text.front();
  text.remove_prefix(1);
  return true;
}

int take_number(std::string_view& text) {
  int number = 0;
  for (char digit = 0; number < 1000 && take(text, "0123456789", digit);) number = number * 10 + (digit - '0');
  return number;
}

void take_sizes_and_type(std::string_view& text, Specification& specification) {
  specification.width = take_number(text);
  if (char dot = 0; take(text, ".", dot)) specification.precision = take_number(text);
  take(text, "srdixXobfeEgG", specification.type);
}

std::string number_text(const Value& value, const Specification& specification) {
  const char type = specification.type == 'i' ? 'd' : specification.type;
  if (std::string_view("dxXob").find(type) != npos) {
    const bool truncates = type == 'd' && !value.is_integral() && std::abs(value.real()) < 9e18;
    const int64_t integer = truncates ? static_cast<int64_t>(value.real()) : value.integer();
    return fmt::format(fmt::runtime("{:" + specification.sign + type + "}"), integer);
  }
  const int precision = specification.precision < 0 ? 6 : specification.precision;
  return fmt::format(fmt::runtime("{:" + specification.sign + ".{}" + type + "}"), value.real(), precision);
}

void append_field(MarkedText& out, const Value& value, const Specification& specification) {
  MarkedText text;
  if (specification.type == 0 || specification.type == 's' || specification.type == 'r') {
    text = specification.type == 'r' ? to_repr(value) : to_text(value);
    if (specification.precision >= 0) {
      const std::vector<size_t> offsets = character_offsets(text.bytes());
      text = text.slice(0, offsets[std::min<size_t>(specification.precision, offsets.size() - 1)]);
    }
  } else {
    text.append(number_text(value, specification));
  }
  const size_t padding = specification.width - std::min<size_t>(specification.width, count_characters(text.bytes()));
  const size_t before = specification.align == '<' ? 0 : specification.align == '^' ? padding / 2 : padding;
  const bool sign_leads = specification.align == '=' && text.bytes().find_first_of("+-") == 0;
  out.append(text, 0, sign_leads);
  out.append(std::string(before, specification.fill));
  out.append(text, sign_leads, text.size());
  out.append(std::string(padding - before, specification.fill));
}

Specification take_percent_specification(std::string_view& text) {
  Specification specification{.align = '>'};
  for (char flag = 0; take(text, "-+0 ", flag);) {
    if (flag == '+' || flag == ' ') specification.sign = flag;
    if (flag == '-') specification.align = '<';
    if (flag == '0' && specification.align != '<') specification.align = '=';
  }
  if (specification.align == '=') specification.fill = '0';
  take_sizes_and_type(text, specification);
  if (specification.type == 0) fail(ErrorKind::unsupported, "unsupported conversion after '%'");
  return specification;
}

Specification parse_brace_specification(std::string_view text, const Value& value) {
  const std::string_view whole = text;
  Specification specification{.align = value.is_number() ? '>' : '<'};
  if (text.size() > 1 && std::string_view("<>^=").find(text[1]) != npos) take(text, text, specification.fill);
  const bool aligned = take(text, "<>^=", specification.align);
  if (char sign = 0; take(text, "+ ", sign)) specification.sign = sign;
  if (take(text, "0", specification.fill) && !aligned && value.is_number()) specification.align = '=';
  take_sizes_and_type(text, specification);
  const bool needs_type = value.is_number() && (specification.precision >= 0 || !specification.sign.empty());
  if (!text.empty() || (needs_type && specification.type == 0)) {
    fail(ErrorKind::unsupported, "unsupported format specification '{}'", whole);
  }
  return specification;
}

// `field` is what stands between the braces: name!conversion:specification.
void append_brace_field(MarkedText& out, std::string_view field, const Arguments& arguments, size_t& next_position) {
  const size_t colon = std::min(field.find(':'), field.size());
  const std::string_view head = field.substr(0, colon);
  const std::string_view name = head.substr(0, head.find('!'));
  size_t position = name.empty() ? next_position++ : npos;
  std::from_chars(name.data(), name.data() + name.size(), position);
  Value value = arguments.required(position, name);
  if (head.ends_with("!r")) value = to_repr(value);
  if (head.ends_with("!s")) value = to_text(value);
  append_field(out, value, parse_brace_specification(field.substr(std::min(colon + 1, field.size())), value));
}

}  // namespace

MarkedText format_with_percent(const MarkedText& pattern, const Value& operand) {
  const List values = operand.flavour() == Value::Flavour::tuple ? operand.list() : List{operand};
  Budget::spend_bytes(pattern.size());
  MarkedText out;
  size_t used = 0;
  size_t copied = 0;
  for (size_t percent = 0; (percent = pattern.bytes().find('%', copied)) != npos;) {
    out.append(pattern, copied, percent);
    std::string_view rest = std::string_view(pattern.bytes()).substr(percent + 1);
    if (char second = 0; take(rest, "%", second)) {
      out.append(pattern, percent, percent + 1);
    } else if (const size_t close = rest.starts_with('(') ? rest.find(')') : npos; close != npos) {
      const std::string_view name = rest.substr(1, close - 1);
      const Value* value = operand.map().find_name(name);
      if (value == nullptr) fail(ErrorKind::invalid_argument, "the argument '{}' is missing", name);
      rest.remove_prefix(close + 1);
      append_field(out, *value, take_percent_specification(rest));
    } else {
      if (used == values.size()) fail(ErrorKind::invalid_argument, "too few values for the format string");
      append_field(out, values[used++], take_percent_specification(rest));
    }
    copied = pattern.size() - rest.size();
  }
  if (used < values.size() && !operand.is_dictionary()) {
    fail(ErrorKind::invalid_argument, "too many values for the format string");
  }
  out.append(pattern, copied, pattern.size());
  return out;
}

MarkedText format_with_braces(const MarkedText& pattern, const Arguments& arguments) {
  const std::string& bytes = pattern.bytes();
  Budget::spend_bytes(pattern.size());
  MarkedText out;
  size_t next_position = 0;
  size_t copied = 0;
  for (size_t brace = 0; (brace = bytes.find_first_of("{}", copied)) != npos;) {
    out.append(pattern, copied, brace);
    if (bytes[brace + 1] == bytes[brace]) {
      out.append(pattern, brace, brace + 1);
      copied = brace + 2;
      continue;
    }
    const size_t close = bytes.find('}', brace);
    if (close == npos || close == brace) fail(ErrorKind::invalid_argument, "unmatched brace in a format string");
    append_brace_field(out, std::string_view(bytes).substr(brace + 1, close - brace - 1), arguments, next_position);
    copied = close + 1;
  }
  out.append(pattern, copied, pattern.size());
  return out;
}

}  // namespace benthic::jinja
