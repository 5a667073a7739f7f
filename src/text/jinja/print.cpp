#include "text/jinja/print.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "text/jinja/budget.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"

namespace benthic::jinja {
namespace {

// fmt's shortest form switches to an exponent where Python's does, but leaves out the ".0".
std::string real_text(const Value& value) {
  if (value.flavour() == Value::Flavour::huge) return value.string();
  if (std::isnan(value.real())) return "nan";
  std::string text = fmt::format("{}", value.real());
  if (text.find_first_not_of("-0123456789") == std::string::npos) text += ".0";
  return text;
}

std::optional<std::string> common_escape(char32_t code, char quote) {
  if (code == '\\' || code == static_cast<char32_t>(quote)) return std::string{'\\', static_cast<char>(code)};
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  if (code == '\t') return "\\t";
  return std::nullopt;
}

void append_quoted(MarkedText& out, const MarkedText& text) {
  const bool only_single = text.bytes().find('\'') != std::string::npos && text.bytes().find('"') == std::string::npos;
  const char* quote = only_single ? "\"" : "'";
  out.append(quote);
  out.append(translate(text, [&](char32_t code) -> std::optional<std::string> {
    if (auto escape = common_escape(code, *quote)) return escape;
    if (is_printable(code)) return std::nullopt;
    if (code < 0x100) return fmt::format("\\x{:02x}", uint32_t{code});
    if (code < 0x10000) return fmt::format("\\u{:04x}", uint32_t{code});
    return fmt::format("\\U{:08x}", uint32_t{code});
  }));
  out.append(quote);
}

void append_repr(MarkedText& out, const Value& value);

void append_list_repr(MarkedText& out, const Value& value) {
  const bool is_tuple = value.flavour() == Value::Flavour::tuple;
  out.append(is_tuple ? "(" : "[");
  const char* separator = "";
  for (const Value& element : value.list()) {
    out.append(std::exchange(separator, ", "));
    append_repr(out, element);
  }
  if (is_tuple && value.list().size() == 1) out.append(",");
  out.append(is_tuple ? ")" : "]");
}

void append_map_repr(MarkedText& out, const Value& value) {
  out.append(value.is_dictionary() ? "{" : "<Namespace {");
  const char* separator = "";
  for (const auto& [key, element] : value.map()) {
    out.append(std::exchange(separator, ", "));
    append_repr(out, key);
    out.append(": ");
    append_repr(out, element);
  }
  out.append(value.is_dictionary() ? "}" : "}>");
}

void append_repr(MarkedText& out, const Value& value) {
  const Nesting nesting;
  switch (value.type()) {
    case Value::Type::undefined:
      return out.append("Undefined");
    case Value::Type::none:
      return out.append("None");
    case Value::Type::boolean:
      return out.append(value.truth() ? "True" : "False");
    case Value::Type::integer:
      return out.append(std::to_string(value.integer()));
    case Value::Type::real:
      return out.append(real_text(value));
    case Value::Type::string:
      return append_quoted(out, value.text());
    case Value::Type::list:
      return append_list_repr(out, value);
    case Value::Type::map:
      return append_map_repr(out, value);
    case Value::Type::function:
      return out.append("<function>");
  }
}

class JsonWriter {
 public:
  JsonWriter(MarkedText& out, const JsonStyle& style) : out_(out), style_(style) {}

  void write(const Value& value) {
    const Nesting nesting;
    if (value.is_string()) return write_string(value.text());
    if (value.is_list()) return write_list(value.list());
    if (value.is_dictionary()) return write_map(value.map());
    out_.append(scalar(value));
  }

 private:
  static std::string scalar(const Value& value) {
    if (value.is_none()) return "null";
    if (value.type() == Value::Type::boolean) return value.truth() ? "true" : "false";
    if (!value.is_number()) fail(ErrorKind::invalid_argument, "cannot write {} as JSON", value.type_name());
    const std::string text = to_repr(value).bytes();
    if (text == "nan") return "NaN";
    if (text.ends_with("inf")) return value.real() < 0 ? "-Infinity" : "Infinity";
    return text;
  }

  void write_string(const MarkedText& text) {
    out_.append("\"");
    out_.append(translate(text, [&](char32_t code) -> std::optional<std::string> {
      if (auto escape = common_escape(code, '"')) return escape;
      if (code == '\b') return "\\b";
      if (code == '\f') return "\\f";
      if (code >= ' ' && (code < 0x7F || !style_.ensure_ascii)) return std::nullopt;
      if (code < 0x10000) return fmt::format("\\u{:04x}", uint32_t{code});
      const uint32_t above = code - 0x10000;
      return fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + (above >> 10), 0xDC00 + (above & 0x3FF));
    }));
    out_.append("\"");
  }

  void write_list(const List& list) {
    write_members("[", list, "]", [&](const Value& element) { write(element); });
  }

  void write_map(const Map& map) {
    std::vector<const Map::Entry*> entries;
    for (const Map::Entry& entry : map) entries.push_back(&entry);
    if (style_.sort_keys) {
      std::stable_sort(entries.begin(), entries.end(),
                       [](const auto* left, const auto* right) { return is_less(left->first, right->first); });
    }
    write_members("{", entries, "}", [&](const Map::Entry* entry) {
      write_string(entry->first.is_string() ? entry->first.text() : MarkedText(scalar(entry->first)));
      out_.append(style_.key_separator);
      write(entry->second);
    });
  }

  template <class Members, class WriteMember>
  void write_members(const char* open, const Members& members, const char* close, const WriteMember& write_member) {
    out_.append(open);
    ++level_;
    for (size_t index = 0; index < members.size(); ++index) {
      if (index > 0) out_.append(style_.item_separator);
      start_line();
      write_member(members[index]);
    }
    --level_;
    if (!members.empty()) start_line();
    out_.append(close);
  }

  void start_line() {
    if (!style_.indent) return;
    out_.append("\n");
    for (int level = 0; level < level_; ++level) out_.append(*style_.indent);
  }

  MarkedText& out_;
  const JsonStyle& style_;
  int level_ = 0;
};

}  // namespace

void append_text(MarkedText& out, const Value& value) {
  if (value.is_string()) {
    out.append(value.text());
  } else if (!value.is_undefined()) {
    append_repr(out, value);
  }
}

MarkedText to_text(const Value& value) {
  MarkedText out;
  append_text(out, value);
  return out;
}

MarkedText to_repr(const Value& value) {
  MarkedText out;
  append_repr(out, value);
  return out;
}

MarkedText to_json(const Value& value, const JsonStyle& style) {
  MarkedText out;
  JsonWriter(out, style).write(value);
  return out;
}

}  // namespace benthic::jinja
