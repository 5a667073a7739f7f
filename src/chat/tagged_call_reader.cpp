#include <optional>

#include "base/error.h"
#include "chat/call_reader.h"
#include "chat/scanning.h"
#include "text/jinja/json.h"

namespace benthic {
namespace {

// There is none for a string, or for text that is not JSON. Templates print three words as Python does.
std::optional<std::string> as_other_than_string(std::string_view text) {
  text = trimmed(text);
  if (text == "True") return "true";
  if (text == "False") return "false";
  if (text == "None") return "null";
  try {
    return jinja::parse_json(text).is_string() ? std::nullopt : std::optional(std::string(text));
  } catch (const Error&) {
    return std::nullopt;
  }
}

// <function=NAME> <parameter=KEY> VALUE </parameter> ... </function>. A value has no quotes, so the schema gives its
// type. One line end on each side of it belongs to the tags.
class TaggedCallReader : public CallReader {
 public:
  TaggedCallReader(const CallSyntax& syntax, CallList& calls) : syntax_(syntax), calls_(calls) {}

  Status read(std::string_view& text) override {
    for (;;) {
      if (const std::optional<Status> status = step(text)) return *status;
    }
  }

 private:
  enum class Place { name, gap, key, value_start, value };

  // Nothing means that there is more to read.
  std::optional<Status> step(std::string_view& text) {
    if (place_ == Place::gap) return read_gap(text);
    if (text.empty()) return Status::unfinished;
    if (place_ == Place::value) return read_value(text);
    if (place_ == Place::value_start) {
      text.remove_prefix(text.front() == '\n' ? 1 : 0);
      place_ = Place::value;
      return std::nullopt;
    }
    const size_t end = text.substr(0, kLongestName + 1).find_first_of(">\n");
    if (end == std::string_view::npos) return text.size() > kLongestName ? Status::malformed : Status::unfinished;
    if (text[end] != '>') return Status::malformed;
    if (place_ == Place::name) {
      calls_.set_name(std::string(text.substr(0, end).substr(syntax_.before_name.size())));
      calls_.add_arguments("{");
      place_ = Place::gap;
    } else {
      begin_value(std::string(text.substr(0, end)));
    }
    text.remove_prefix(end + 1);
    return std::nullopt;
  }

  std::optional<Status> read_gap(std::string_view& text) {
    text.remove_prefix(count_leading(text, kBlanks));
    if (text.starts_with(kParameterStart)) {
      text.remove_prefix(kParameterStart.size());
      place_ = Place::key;
      return std::nullopt;
    }
    if (text.starts_with(kFunctionEnd) || text.starts_with(syntax_.closer)) {
      text.remove_prefix(text.starts_with(kFunctionEnd) ? kFunctionEnd.size() : 0);
      calls_.add_arguments("}");
      return Status::finished;
    }
    const bool may_become_tag =
        kParameterStart.starts_with(text) || kFunctionEnd.starts_with(text) || syntax_.closer.starts_with(text);
    return may_become_tag ? Status::unfinished : Status::malformed;
  }

  void begin_value(std::string key) {
    key_ = std::move(key);
    kinds_ = calls_.validator().kinds_of(key_);
    calls_.add_arguments(
        fmt::format(R"({}"{}": {})", parameters_++ > 0 ? ", " : "", json_escaped(key_), kinds_.other ? "" : "\""));
    place_ = Place::value_start;
  }

  std::optional<Status> read_value(std::string_view& text) {
    const size_t end = text.find(kParameterEnd);
    const bool ends = end != std::string_view::npos;
    std::string_view piece = text.substr(0, ends ? end : text.size() - unfinished_marker(text, kParameterEnd));
    if (piece.ends_with('\n')) piece.remove_suffix(1);
    if (kinds_.other) {
      value_ += piece;
    } else {
      calls_.add_arguments(json_escaped(std::string(piece)));
    }
    text.remove_prefix(ends ? end + kParameterEnd.size() : piece.size());
    if (!ends) return Status::unfinished;
    calls_.add_arguments(kinds_.other ? typed(std::exchange(value_, {})) : "\"");
    place_ = Place::gap;
    return std::nullopt;
  }

  std::string typed(const std::string& value) {
    const std::optional<std::string> other = as_other_than_string(value);
    if (other && (!kinds_.string || calls_.validator().allows(key_, *other))) return *other;
    return '"' + json_escaped(value) + '"';
  }

  const CallSyntax& syntax_;
  CallList& calls_;
  Place place_ = Place::name;
  int parameters_ = 0;
  std::string key_;
  ObjectValidator::Kinds kinds_;
  std::string value_;  // held until its end, unless it can only be a string
};

}  // namespace

std::unique_ptr<CallReader> make_tagged_call_reader(const CallSyntax& syntax, CallList& calls) {
  return std::make_unique<TaggedCallReader>(syntax, calls);
}

}  // namespace benthic
