#include "chat/call_list.h"

#include <algorithm>

#include "base/error.h"
#include "chat/variables.h"

namespace benthic {

void CallList::set_name(std::string name) {
  if (!call_.name.empty()) return;
  call_.name = std::move(name);
  if (rules_.find_tool(call_.name) == nullptr || (!rules_.parallel_calls && !calls.empty())) return;
  call_.id = new_id();
  ++started_;
  if (listener_.on_call_start) listener_.on_call_start(started_ - 1, {call_.id, call_.name, ""});
}

void CallList::flush() {
  if (call_.id.empty() || reported_ == call_.arguments.size()) return;
  const std::string_view piece = std::string_view(call_.arguments).substr(reported_);
  reported_ = call_.arguments.size();
  if (listener_.on_call_arguments) listener_.on_call_arguments(started_ - 1, piece);
}

void CallList::complete() {
  if (call_.arguments.empty()) call_.arguments = "{}";
  if (std::string problem = find_problem(); !problem.empty()) return reject(std::move(problem));
  flush();
  calls.push_back(call_);
  forget_call();
  if (listener_.on_call_end) listener_.on_call_end(started_ - 1, calls.back());
}

void CallList::reject(std::string problem) {
  flush();
  invalid_calls.push_back({call_, std::move(problem)});
  forget_call();
}

ObjectValidator& CallList::validator() {
  const Tool* tool = rules_.find_tool(call_.name);
  return validator_ ? *validator_ : validator_.emplace(tool != nullptr ? schema_of(*tool) : "{}");
}

// Some templates show ids to the model, so the same prompt gives the same ones.
std::string CallList::new_id() const {
  for (int attempt = 0;; ++attempt) {
    std::string id =
        call_id_from(Hasher().add(rules_.id_seed).add_text(call_.name).add(started_).add(attempt).finish());
    if (std::ranges::count(rules_.used_ids, id) == 0) return id;
  }
}

std::string CallList::find_problem() {
  if (call_.name.empty()) return "the call has no name";
  if (rules_.find_tool(call_.name) == nullptr) return fmt::format("there is no tool called '{}'", call_.name);
  if (call_.id.empty()) return "the reply may have only one call";
  try {
    parse_json_object(call_.arguments, "the arguments");
  } catch (const Error& error) {
    return error.what();
  }
  const std::string problem = validator().problem(call_.arguments);
  return problem.empty() ? problem : "the arguments: " + problem;
}

void CallList::forget_call() {
  call_ = {};
  reported_ = 0;
  validator_.reset();
}

}  // namespace benthic
