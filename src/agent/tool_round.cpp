#include "agent/tool_round.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "agent/repetition.h"

namespace benthic {
namespace {

// Broken arguments beyond this are left out of the history: they cost context, and small models copy them.
constexpr size_t kLongestBrokenArguments = 512;
constexpr const char* kRepeatNote = "\n\n(You made this call before, with the same result. Do not make it again.)";

std::string list_of_names(const ToolRegistry& tools) {
  std::vector<std::string> names;
  for (const Tool& tool : tools.definitions()) names.push_back(tool.name);
  return names.empty() ? "There are no tools." : fmt::format("The tools are: {}.", fmt::join(names, ", "));
}

Hash hash_of(const MixedText& content) {
  Hasher hasher;
  hasher.add_text(content.text);
  for (const PlacedImage& placed : content.images) hasher.add(placed.image.digest());
  return hasher.finish();
}

}  // namespace

Message interrupted_result(const ToolCall& call) {
  return {.role = Role::tool,
          .text = "Error: the call was interrupted, and its outcome is unknown",
          .tool_call_id = call.id,
          .tool_name = call.name};
}

ToolRound::ToolRound(const Reply& reply, const ToolRegistry& tools, const AgentOptions& options,
                     const Conversation& history)
    : tools_(tools), options_(options) {
  const bool may_call = options.reply.tool_choice != ToolChoice::none;
  const auto is_full = [&] { return !may_call || std::ssize(kept_) >= options.max_calls; };
  const char* no_room = may_call ? "the reply has too many calls" : "no tool may be called now";
  std::set<std::string> keys;
  for (const ToolCall& call : reply.message.tool_calls) {
    if (is_full()) {
      dropped_.push_back({call, no_room});
    } else if (!keys.insert(call_key(call)).second) {
      dropped_.push_back({call, "it repeats a call in the same reply"});
    } else if (!tools.find(call.name)) {
      add_invalid(call, fmt::format("there is no tool called '{}'", call.name), history);
    } else {
      kept_.push_back({call});
    }
  }
  for (const auto& [call, problem] : reply.invalid_calls) {
    if (is_full() || !keys.insert(call_key(call)).second) {
      dropped_.push_back({call, problem});
    } else {
      add_invalid(call, problem, history);
    }
  }
}

// Templates need an id and a name, however little the model wrote.
void ToolRound::add_invalid(ToolCall call, std::string problem, const Conversation& history) {
  // Nine letters and digits, which is what Mistral's templates insist on.
  if (call.id.empty()) call.id = fmt::format("bad{:06}", (history.messages.size() + kept_.size()) % 1'000'000);
  if (call.name.empty() || call.name.size() > ToolRegistry::kLongestName) call.name = "unknown";
  if (call.arguments.empty() || call.arguments.size() > kLongestBrokenArguments) call.arguments = "{}";
  kept_.push_back({std::move(call), problem.empty() ? "it is not well formed" : std::move(problem)});
}

std::vector<ToolCall> ToolRound::calls() const {
  std::vector<ToolCall> calls;
  for (const Entry& entry : kept_) calls.push_back(entry.call);
  return calls;
}

void ToolRound::announce(const Observer& observer, AgentResult& totals) const {
  for (const std::vector<Entry>* entries : {&kept_, &dropped_}) {
    for (const auto& [call, problem] : *entries) {
      if (problem.empty()) {
        ++totals.calls;
        observer.tell(ToolCallEvent{call});
      } else {
        ++totals.invalid_calls;
        observer.tell(InvalidCallEvent{call, problem});
      }
    }
  }
}

bool ToolRound::run(CallThreads& threads, Observer& observer, const ResultShaper& shaper, KnownResults& known,
                    std::span<Message> results) const {
  bool learnt = false;
  const auto deliver = [&](const CallOutcome& outcome) {
    const ToolCall& call = kept_[outcome.index].call;
    auto [content, is_error] = shaper.shape(outcome.output, outcome.is_error);
    const Hash hash = hash_of(content);
    const auto [entry, is_first] = known.try_emplace(call_key(call));
    const bool is_new = std::exchange(entry->second, hash) != hash || is_first;
    if (!is_new && options_.max_repeats > 0) content.text += kRepeatNote;
    learnt = learnt || is_new;
    results[outcome.index].text = content.text;
    results[outcome.index].images = content.images;
    observer.tell(ToolResultEvent{call.id, call.name, std::move(content.text), is_error, outcome.seconds,
                                  std::move(content.images)});
  };

  // Every question is put before any call starts, so that a user's thinking time counts against no time-out.
  std::vector<PlannedCall> planned;
  std::vector<size_t> places;  // of the planned calls, among all
  for (size_t index = 0; index < kept_.size(); ++index) {
    const auto& [call, problem] = kept_[index];
    const std::shared_ptr<const AgentTool> tool = tools_.find(call.name);
    if (!problem.empty()) {
      const std::string remedy = tool ? "Correct it and call again." : list_of_names(tools_);
      deliver({index, fmt::format("the call is invalid: {}. {}", problem, remedy), true});
    } else if (tool->needs_approval && !observer.is_cancelled() && !observer.approves(call) &&
               !observer.is_cancelled()) {
      deliver({index, "the user did not allow this call. Go on without it.", true});
    } else {
      planned.push_back({tool, call.arguments.empty() ? "{}" : call.arguments,
                         tool->timeout_seconds.value_or(options_.tool_timeout_seconds)});
      places.push_back(index);
    }
  }
  run_calls(threads, planned, observer, [&](CallOutcome outcome) {
    outcome.index = places[outcome.index];
    deliver(outcome);
  });
  return learnt;
}

}  // namespace benthic
