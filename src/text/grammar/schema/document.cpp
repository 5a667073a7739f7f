#include "text/grammar/schema/document.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/grammar/regex.h"
#include "text/grammar/schema/keywords.h"
#include "text/json_outline.h"
#include "text/ordered_json.h"
#include "text/percent_encoding.h"
#include "text/utf8.h"

namespace benthic::grammar {
namespace {

constexpr size_t max_bytes = size_t{4} << 20;
constexpr size_t max_keys = 4096;
constexpr size_t max_steps = 2'000'000;
constexpr size_t max_reports = 32;
constexpr size_t steps_per_state = 8;
constexpr size_t steps_per_class = 16;
constexpr size_t pattern_steps_per_step = 64;

// Comes before parsing: copying a value recurses, and a look-up in an ordered object goes through its keys.
void check_size(std::string_view text, std::string_view name) {
  if (text.size() > max_bytes)
    fail(ErrorKind::invalid_argument, "{} has {} bytes; the limit is {}", name, text.size(), max_bytes);
  const JsonOutline outline(text);
  if (outline.depth > Document::max_depth) {
    fail(ErrorKind::invalid_argument, "{} is nested more than {} deep", name, Document::max_depth);
  }
  if (outline.most_keys > max_keys) {
    fail(ErrorKind::invalid_argument, "{} has an object of more than {} keys", name, max_keys);
  }
}

Json parse(std::string_view text, std::string_view name) {
  check_size(text, name);
  try {
    return OrderedJsonParser::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail(ErrorKind::invalid_argument, "{} is not JSON: {}", name,
         repair_utf8(message.substr(message.find(' ') + 1, 200)));
  }
}

bool find_path(const Json& value, const Json* wanted, Json::json_pointer& path) {
  if (&value == wanted) return true;
  if (!value.is_structured()) return false;
  for (const auto& entry : value.items()) {
    path.push_back(entry.key());
    if (find_path(entry.value(), wanted, path)) return true;
    path.pop_back();
  }
  return false;
}

void collect_anchors(const Json& value, std::map<std::string_view, const Json*>& anchors) {
  if (!value.is_structured()) return;
  if (const auto anchor = value.find("$anchor"); anchor != value.end() && anchor->is_string()) {
    anchors.emplace(anchor->get_ref<const std::string&>(), &value);
  }
  for (const Json& child : value) collect_anchors(child, anchors);
}

// A name from the schema may hold anything, and a message is one line.
std::string printable(std::string_view text) {
  const std::string quoted = Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace

Document::Document(std::string_view text, const SchemaOptions& options, std::vector<std::string>& relaxed)
    : options_(options), relaxed_(relaxed), root_(std::make_unique<const Json>(parse(text, options.name))) {}

Document::~Document() = default;

const Schema& Document::read(std::string_view pointer) {
  const Json* source = find(pointer);
  if (source == nullptr) fail(ErrorKind::invalid_argument, "{} has nothing at #{}", options_.name, printable(pointer));
  if (!is_schema(*source)) {
    fail(ErrorKind::invalid_argument, "{} must be an object or a boolean, not {}", options_.name, source->type_name());
  }
  const Schema* schema = schema_of(*source);
  for (; !unread_.empty(); unread_.pop_front()) read_keywords(*this, *unread_.front());
  return *schema;
}

const Schema* Document::schema_of(const Json& source) {
  const auto [entry, is_new] = schemas_.try_emplace(&source);
  if (is_new) {
    spend(8);
    entry->second.source = &source;
    unread_.push_back(&entry->second);
  }
  return &entry->second;
}

const Schema* Document::resolve(const Schema& from, std::string_view reference) {
  const std::string_view address = reference.substr(0, reference.find('#'));
  if (!address.empty() && (!root_->contains("$id") || root_->at("$id") != address)) return nullptr;
  const std::string fragment = percent_decoded(reference.substr(std::min(address.size() + 1, reference.size())));
  const Json* target = fragment.empty() || fragment[0] == '/' ? find(fragment) : find_anchor(fragment);
  if (target == nullptr || !is_schema(*target)) {
    fail(ErrorKind::invalid_argument, "{}: {}/$ref is \"{}\", where there is no schema", options_.name, path_of(from),
         printable(reference));
  }
  return schema_of(*target);
}

const Language* Document::pattern(const std::string& source) {
  if (const auto found = patterns_.find(source); found != patterns_.end()) return &found->second;
  // A class such as \p{L} has hundreds of ranges.
  spend(steps_per_class * std::ranges::count(source, '{'));
  const Regex regex = parse_regex(source);
  std::string reason;
  size_t steps = 0;
  const std::optional<Language> language = attempt([&] { return texts_holding(regex, steps); }, &reason);
  // Much work may leave few states.
  spend(steps / pattern_steps_per_step);
  if (!language) fail(ErrorKind::unsupported, "{}", reason);
  return &patterns_.emplace(source, *language).first->second;
}

void Document::relax(const Schema& schema, std::string_view keyword, std::string_view reason) {
  if (reported_.size() == max_reports || !reported_.emplace(&schema, keyword).second) return;
  const std::string line =
      fmt::format("{}: {}/{} cannot be enforced: {}", options_.name, path_of(schema), keyword, reason);
  if (options_.strict) fail(ErrorKind::invalid_argument, "{}", line);
  relaxed_.push_back(line);
}

void Document::spend(size_t steps) {
  steps_ += steps;
  if (steps_ > max_steps) {
    fail(ErrorKind::invalid_argument, "{} is too complex to compile; use fewer patterns, or combine fewer alternatives",
         options_.name);
  }
}

std::optional<Language> Document::attempt(const std::function<Language()>& make, std::string* reason) {
  std::optional<Language> language;
  try {
    language = make();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) throw;
    if (reason != nullptr) *reason = error.what();
  }
  spend(steps_per_state * (language ? language->automaton().states().size() : Automaton::max_states));
  if (language) spend(language->automaton().work() / pattern_steps_per_step);
  return language;
}

void Document::check_depth(const Schema& schema, int depth) const {
  if (depth > max_depth) {
    fail(ErrorKind::invalid_argument, "{}: more than {} references and combinations lead to {}", options_.name,
         max_depth, path_of(schema));
  }
}

std::string Document::path_of(const Schema& schema) const {
  Json::json_pointer path;
  find_path(*root_, schema.source, path);
  return "#" + printable(path.to_string());
}

const Json* Document::find(std::string_view pointer) const {
  try {
    return &root_->at(Json::json_pointer(std::string(pointer)));
  } catch (const Json::exception&) {
    return nullptr;
  }
}

const Json* Document::find_anchor(std::string_view name) {
  if (anchors_.empty()) collect_anchors(*root_, anchors_);
  const auto found = anchors_.find(name);
  return found == anchors_.end() ? nullptr : found->second;
}

}  // namespace benthic::grammar
