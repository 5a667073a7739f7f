#include <mutex>
#include <utility>

#include "library/boundary.h"
#include "library/inputs.h"
#include "library/job.h"
#include "library/loaded_model.h"

using namespace benthic;

namespace {

// What lasts from one run to the next. While `is_running`, the run's job alone may touch the conversation.
struct AgentState {
  std::unique_lock<std::mutex> lock_idle() {
    std::unique_lock lock(mutex);
    if (is_running) throw BusyError("the agent is in a run; wait for its end, or free its job");
    return lock;
  }

  const std::shared_ptr<LoadedModel> model;
  const OptionReader options;
  Conversation conversation;
  std::vector<AgentTool> tools;  // without their functions, which each run supplies
  std::mutex mutex;
  bool is_running = false;
};

ToolRegistry bound_to(const std::vector<AgentTool>& tools, const std::shared_ptr<Channel>& channel) {
  ToolRegistry bound;
  for (AgentTool tool : tools) {
    tool.function = [channel, name = tool.definition.name](std::string_view arguments, const std::stop_token& stop) {
      return channel->call_tool(name, arguments, stop);
    };
    bound.add(std::move(tool));
  }
  return bound;
}

Outcome follow(Agent& agent, const MixedText& task, Channel& channel, const std::stop_token& stop) {
  Outcome last_reply;
  Outcome whole;
  const auto on_event = [&](const AgentEvent& heard) {
    Event event = event_of(heard);
    if (event.type == BENTHIC_EVENT_MESSAGE) last_reply = event.outcome;
    if (event.type == BENTHIC_EVENT_DONE) {
      whole = std::move(event.outcome);
    } else if (event.type == BENTHIC_EVENT_TOOL_CALL) {
      channel.send_and_wait(std::move(event), stop);
    } else {
      channel.send(std::move(event));
    }
  };
  agent.run(task, {.on_event = on_event}, stop);
  whole.message = std::move(last_reply.message);
  whole.tokens = std::move(last_reply.tokens);
  return whole;
}

// A run's options, the template's among them, last for that run.
struct AgentRun {
  Outcome operator()(const std::shared_ptr<Channel>& channel, const std::stop_token& stop) {
    std::optional<Agent> agent;
    const auto end = [&] {
      const std::lock_guard lock(state->mutex);
      if (agent) state->conversation.messages = std::move(agent->conversation().messages);
      state->is_running = false;
    };
    try {
      LoadedModel& model = *state->model;
      const ChatFormat& format = model.formats().of(conversation);
      agent.emplace(model.engine(), model.replier(), format, bound_to(state->tools, channel), options,
                    std::move(conversation));
      Outcome outcome = follow(*agent, task, *channel, stop);
      end();
      return outcome;
    } catch (...) {
      end();
      throw;
    }
  }

  std::shared_ptr<AgentState> state;
  MixedText task;
  Conversation conversation;
  AgentOptions options;
};

benthic_job* start_run(const std::shared_ptr<AgentState>& state, MixedText task, const benthic_option* options) {
  const auto lock = state->lock_idle();
  AgentRun run{state, std::move(task), state->conversation};
  OptionReader reader = state->options;
  reader.add(options);
  run.options = read_agent_options(reader, state->model->package(), run.conversation);
  reader.finish();
  auto* job = new benthic_job(std::move(run));
  state->is_running = true;
  return job;
}

}  // namespace

struct benthic_agent {
  std::shared_ptr<AgentState> state;
  HomeProcess home;
};

benthic_status benthic_agent_create(benthic_model* model, const benthic_conversation* conversation,
                                    const benthic_option* options, benthic_agent** agent) {
  return guarded([&] {
    output(agent, "agent");
    const std::shared_ptr<LoadedModel>& loaded = required(model, "model").loaded;
    loaded->formats();
    Conversation history = conversation == nullptr ? Conversation() : conversation->copy();
    history.tools.clear();
    OptionReader reader(options);
    read_agent_options(reader, loaded->package(), history);
    reader.finish();
    std::shared_ptr<AgentState> state(new AgentState{loaded, OptionReader(options), std::move(history)});
    *agent = new benthic_agent{std::move(state)};
  });
}

void benthic_agent_free(benthic_agent* agent) { free_at_home(agent); }

benthic_status benthic_agent_add_tool(benthic_agent* agent, const char* name, const char* description,
                                      const char* parameters, const benthic_option* options) {
  return guarded([&] {
    OptionReader reader(options);
    AgentTool tool{.definition = read_tool(name, description, parameters, reader)};
    reader.read("timeout_seconds", tool.timeout_seconds);
    reader.finish();
    AgentState& state = *required(agent, "agent").state;
    const auto lock = state.lock_idle();
    std::vector<AgentTool> tools = state.tools;
    tools.push_back(std::move(tool));
    // The registry refuses a bad name or time-out.
    state.conversation.tools = bound_to(tools, nullptr).definitions();
    state.tools = std::move(tools);
  });
}

benthic_status benthic_agent_run(benthic_agent* agent, const char* task, size_t size, const benthic_option* options,
                                 benthic_job** job) {
  return guarded([&] {
    output(job, "job");
    const std::shared_ptr<AgentState>& state = required(agent, "agent").state;
    *job = start_run(state, text_argument(task, size, "task"), options);
  });
}

benthic_status benthic_agent_run_parts(benthic_agent* agent, const benthic_part* parts, size_t count,
                                       const benthic_option* options, benthic_job** job) {
  return guarded([&] {
    output(job, "job");
    const std::shared_ptr<AgentState>& state = required(agent, "agent").state;
    *job = start_run(state, parts_argument(items_argument(parts, count, "parts")), options);
  });
}

benthic_status benthic_agent_conversation(benthic_agent* agent, benthic_conversation** conversation) {
  return guarded([&] {
    output(conversation, "conversation");
    AgentState& state = *required(agent, "agent").state;
    const auto lock = state.lock_idle();
    *conversation = new benthic_conversation{state.conversation};
  });
}
