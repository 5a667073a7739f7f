#include "chat/call_reader.h"

#include <optional>

#include "base/error.h"
#include "chat/scanning.h"
#include "text/jinja/json.h"

namespace benthic {
namespace {

std::optional<std::string> string_in(std::string_view json) {
  try {
    const jinja::Value value = jinja::parse_json(json);
    return value.is_string() ? std::optional(value.string()) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// {"name": NAME, "arguments": {...}}
class JsonCallReader : public CallReader {
 public:
  explicit JsonCallReader(CallList& calls) : calls_(calls) {}

  Status read(std::string_view& text) override {
    while (!text.empty()) {
      // The closer has come before the object's end.
      if (text.front() == '<' && !scanner_.in_string()) return Status::malformed;
      take(text.front());
      text.remove_prefix(1);
      if (scanner_.depth() == 0) return Status::finished;
    }
    return Status::unfinished;
  }

 private:
  bool in_arguments() const { return key_ == "arguments" || key_ == "parameters"; }

  void take(char byte) {
    const int depth = scanner_.depth();
    const bool is_top_level = depth == 1 && !scanner_.in_string();
    scanner_.push(byte);
    if (depth == 0) return;
    if (is_top_level && byte == ':') {
      key_ = string_in(std::exchange(field_, {})).value_or("");
    } else if (is_top_level && (byte == ',' || scanner_.depth() == 0)) {
      end_field();
    } else if (in_arguments() && std::max(depth, scanner_.depth()) > 1) {
      calls_.add_arguments({&byte, 1});
    } else {
      field_ += byte;
    }
  }

  void end_field() {
    const std::string_view value = trimmed(field_);
    if (key_ == "name") calls_.set_name(string_in(value).value_or(""));
    if (in_arguments() && !value.empty() && value != "null") {
      calls_.add_arguments(string_in(value).value_or(std::string(value)));
    }
    key_.clear();
    field_.clear();
  }

  CallList& calls_;
  JsonScanner scanner_;
  std::string key_;
  std::string field_;  // the key or the value that is being read
};

// NAME[ARGS]{...}
class NamedCallReader : public CallReader {
 public:
  NamedCallReader(const CallSyntax& syntax, CallList& calls) : syntax_(syntax), calls_(calls) {}

  Status read(std::string_view& text) override {
    if (!has_name_) {
      const size_t reach = kLongestName + syntax_.after_name.size();
      const size_t end = text.substr(0, reach).find(syntax_.after_name);
      if (end == std::string_view::npos) return text.size() >= reach ? Status::malformed : Status::unfinished;
      calls_.set_name(std::string(trimmed(text.substr(0, std::min(end, text.find(kCallIdMarker))))));
      text.remove_prefix(end + syntax_.after_name.size());
      has_name_ = true;
    }
    if (scanner_.depth() == 0) {
      text.remove_prefix(count_leading(text, kBlanks));
      if (!text.empty() && text.front() != '{') return Status::malformed;
    }
    while (!text.empty()) {
      scanner_.push(text.front());
      calls_.add_arguments(text.substr(0, 1));
      text.remove_prefix(1);
      if (scanner_.depth() == 0) return Status::finished;
    }
    return Status::unfinished;
  }

 private:
  const CallSyntax& syntax_;
  CallList& calls_;
  bool has_name_ = false;
  JsonScanner scanner_;
};

}  // namespace

std::unique_ptr<CallReader> CallReader::make(const CallSyntax& syntax, CallList& calls) {
  if (syntax.style == CallSyntax::Style::tagged) return make_tagged_call_reader(syntax, calls);
  if (syntax.style == CallSyntax::Style::named) return std::make_unique<NamedCallReader>(syntax, calls);
  return std::make_unique<JsonCallReader>(calls);
}

}  // namespace benthic
