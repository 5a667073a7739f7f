#include "text/jinja/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/jinja/budget.h"
#include "text/json_outline.h"

namespace benthic::jinja {
namespace {

// Receives the events of nlohmann's SAX parser.
class Builder {
 public:
  std::string_view text;
  Value document;

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) {
    return add(value > INT64_MAX ? Value::huge_integer(std::to_string(value)) : Value::count(value));
  }
  bool number_float(double value, const std::string& written) {
    return add(written.find_first_not_of("-0123456789") == std::string::npos ? Value::huge_integer(written) : value);
  }
  bool string(const std::string& value) { return add(value); }
  bool binary(const nlohmann::json::binary_t&) { return false; }

  bool start_array(size_t) { return open(false); }
  bool start_object(size_t) { return open(true); }
  bool key(const std::string& name) {
    open_.back().key = name;
    return true;
  }
  bool end_array() { return close(std::move(open_.back().list)); }
  bool end_object() { return close(std::move(open_.back().map)); }

  bool parse_error(size_t offset, const std::string&, const std::exception& error) const {
    refuse(offset, json_error_cause(error.what()));
  }

  // An editor shows the line of a file, and not the byte.
  [[noreturn]] void refuse(size_t offset, std::string_view cause) const {
    if (text.empty()) fail(ErrorKind::invalid_argument, "invalid JSON: it is empty");
    if (text.find('\n') == std::string_view::npos) fail(ErrorKind::invalid_argument, "invalid JSON at byte {}", offset);
    const auto line = 1 + std::ranges::count(text.substr(0, offset - 1), '\n');
    fail(ErrorKind::invalid_argument, "invalid JSON on line {}: {}", line, cause);
  }

 private:
  struct Container {
    bool is_map = false;
    List list;
    Map map;
    Value key;
  };
  static constexpr size_t kMaxDepth = 128;

  bool open(bool is_map) {
    if (open_.size() == kMaxDepth) fail(ErrorKind::invalid_argument, "JSON nested more than {} levels deep", kMaxDepth);
    open_.emplace_back().is_map = is_map;
    return true;
  }

  bool close(Value container) {
    open_.pop_back();
    return add(std::move(container));
  }

  bool add(Value value) {
    Budget::spend_steps();
    if (open_.empty()) {
      document = std::move(value);
    } else if (open_.back().is_map) {
      open_.back().map.set(std::move(open_.back().key), std::move(value));
    } else {
      open_.back().list.push_back(std::move(value));
    }
    return true;
  }

  std::vector<Container> open_;
};

}  // namespace

Value parse_json(std::string_view text) {
  Budget::spend_bytes(text.size());
  Builder builder;
  builder.text = text;
  // The lexer would take a zero byte for the end of the input.
  if (const size_t zero = text.find('\0'); zero != std::string_view::npos) builder.refuse(zero + 1, "a zero byte");
  nlohmann::json::sax_parse(text, &builder);
  return builder.document;
}

}  // namespace benthic::jinja
