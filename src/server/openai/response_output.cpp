#include "server/openai/response_output.h"

#include <fmt/core.h>

#include <array>

#include "server/http/exchange.h"
#include "server/openai/response_request.h"
#include "server/openai/response_store.h"
#include "server/openai/results.h"

namespace benthic::openai {
namespace {

// Events give log-probabilities without the bytes that a part has.
Json without_bytes(Json entries) {
  for (Json& entry : entries) {
    entry.erase("bytes");
    for (Json& alternative : entry["top_logprobs"]) alternative.erase("bytes");
  }
  return entries;
}

}  // namespace

void ResponseEvents::send(std::string_view type, Json fields) {
  if (!exchange_.is_streaming()) return;
  const std::string name = fmt::format("response.{}", type);
  Json event = {{"type", name}, {"sequence_number", count_++}};
  for (const auto& field : fields.items()) event[field.key()] = std::move(field.value());
  exchange_.send_event(name, dump(event));
}

struct ResponseOutput::Words {
  const char* item_type;
  const char* id_prefix;
  const char* text_events;  // what their names begin with
  const char* text_key;
  // For an item that keeps its text in a list of parts.
  const char* parts_key = nullptr;
  const char* part_type = nullptr;
  const char* part_events = nullptr;
  const char* part_index_key = nullptr;
};

const ResponseOutput::Words& ResponseOutput::words() const {
  // In the order of Kind.
  static constexpr std::array<Words, 5> kWords = {{
      {"reasoning", "rs", "reasoning_text", "text", "content", "reasoning_text", "content_part", "content_index"},
      {"reasoning", "rs", "reasoning_summary_text", "text", "summary", "summary_text", "reasoning_summary_part",
       "summary_index"},
      {"message", "msg", "output_text", "text", "content", "output_text", "content_part", "content_index"},
      {"function_call", "fc", "function_call_arguments", "arguments"},
      {"custom_tool_call", "ctc", "custom_tool_call_input", "input"},
  }};
  return kWords[static_cast<size_t>(kind_.value())];
}

ResponseOutput::ResponseOutput(std::string response_id, const ResponseRequest& request, const Tokenizer& tokenizer,
                               ResponseEvents& events)
    : response_id_(std::move(response_id)), request_(request), tokenizer_(tokenizer), events_(events) {}

void ResponseOutput::add(const Event& event) {
  const Kind reasoning = request_.wants_summary ? Kind::summary : Kind::reasoning;
  switch (event.kind) {
    case Event::Kind::token:
      if (request_.wants_logprobs) new_tokens_.push_back(event);
      return;
    case Event::Kind::text:
      add_text(event.text);
      break;
    case Event::Kind::reasoning:
      if (kind_ != reasoning) open(reasoning, {{"summary", Json::array()}});
      append(event.text);
      break;
    case Event::Kind::call_start:
      open_call(event.call);
      break;
    case Event::Kind::call_arguments:
      append(kind_ == Kind::custom_call ? custom_input_.push(event.text) : event.text);
      break;
    case Event::Kind::call_end:
      close(true);
      break;
    default:
      return;
  }
  new_tokens_.clear();
}

Json ResponseOutput::finish(bool is_complete) {
  // Clients look for an answer even if the model wrote none.
  if (is_complete && !has_answer_) add_text("");
  close(is_complete && !is_in_call());
  return std::move(items_);
}

void ResponseOutput::add_text(const std::string& text) {
  auto first = new_tokens_.begin();
  if (kind_ != Kind::message) {
    open(Kind::message, {{"role", "assistant"}});
    // The tokens before those that spell the text closed the reasoning or a call.
    std::string spelt;
    for (first = new_tokens_.end(); first != new_tokens_.begin() && spelt.find(text) == std::string::npos;) {
      spelt.insert(0, tokenizer_.piece((--first)->token));
    }
  }
  Json logprobs = Json::array();
  for (; first != new_tokens_.end(); ++first) logprobs.push_back(logprob_entry(tokenizer_, *first));
  logprobs_.insert(logprobs_.end(), logprobs.begin(), logprobs.end());
  append(text, {{"logprobs", without_bytes(std::move(logprobs))}});
}

void ResponseOutput::open_call(const ToolCall& call) {
  const ResponseTools::Origin origin = request_.tools.origin(call.name);
  Json fields = {{"call_id", call.id}, {"name", origin.name}};
  if (!origin.space.empty()) fields["namespace"] = origin.space;
  open(origin.is_custom ? Kind::custom_call : Kind::function_call, fields);
}

void ResponseOutput::open(Kind kind, const Json& fields) {
  // Only its own end completes a call.
  close(!is_in_call());
  kind_ = kind;
  has_answer_ = has_answer_ || kind == Kind::message || is_in_call();
  text_.clear();
  logprobs_ = Json::array();
  custom_input_ = {};

  Json item = {{"id", make_item_id(words().id_prefix, response_id_, items_.size())},
               {"type", words().item_type},
               {"status", "in_progress"}};
  item.update(fields);
  if (is_in_call()) {
    item[words().text_key] = "";
  } else {
    item[words().parts_key] = Json::array();
  }
  items_.push_back(std::move(item));
  send_item("output_item.added");
  if (!is_in_call()) send_about_text(words().part_events, "added", {{"part", part()}});
}

void ResponseOutput::append(const std::string& text, Json fields) {
  if (text.empty()) return;
  text_ += text;
  fields["delta"] = text;
  send_about_text(words().text_events, "delta", std::move(fields));
}

void ResponseOutput::close(bool is_complete) {
  if (!kind_) return;
  Json& item = items_.back();
  item["status"] = is_complete ? "completed" : "incomplete";
  Json done = {{words().text_key, text_}};
  if (is_in_call()) {
    item[words().text_key] = text_;
    if (is_complete) send_about_text(words().text_events, "done", std::move(done));
  } else {
    item[words().parts_key].push_back(part());
    if (kind_ == Kind::message) done["logprobs"] = without_bytes(logprobs_);
    send_about_text(words().text_events, "done", std::move(done));
    send_about_text(words().part_events, "done", {{"part", part()}});
  }
  // Codex runs any call that is reported done. Half of some JSON fails to parse, but half of a free text would run.
  if (is_complete || kind_ != Kind::custom_call) send_item("output_item.done");
  kind_.reset();
}

Json ResponseOutput::part() const {
  Json part = {{"type", words().part_type}, {"text", text_}};
  if (kind_ == Kind::message) part.update({{"annotations", Json::array()}, {"logprobs", logprobs_}});
  return part;
}

void ResponseOutput::send_about_text(std::string_view stem, std::string_view step, Json fields) {
  fields["item_id"] = items_.back()["id"];
  fields["output_index"] = items_.size() - 1;
  if (!is_in_call()) fields[words().part_index_key] = 0;
  events_.send(fmt::format("{}.{}", stem, step), std::move(fields));
}

void ResponseOutput::send_item(std::string_view type) {
  events_.send(type, {{"output_index", items_.size() - 1}, {"item", items_.back()}});
}

}  // namespace benthic::openai
