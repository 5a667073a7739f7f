#pragma once

#include <optional>
#include <string>

#include "text/jinja/value.h"

// Values as text, byte for byte as Python writes them.
namespace benthic::jinja {

MarkedText to_text(const Value& value);  // str()
void append_text(MarkedText& out, const Value& value);
MarkedText to_repr(const Value& value);

// The arguments of json.dumps.
struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<MarkedText> indent;
  MarkedText item_separator{", "};
  MarkedText key_separator{": "};
};
MarkedText to_json(const Value& value, const JsonStyle& style = {});

}  // namespace benthic::jinja
