#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "benthic/cpp/model.h"

namespace benthic::inline v1 {

// From a JSON object to the text or images for the model. What it throws reaches the model as an error.
//
// Each call has a thread of its own. One that has been asked to stop, and still runs a second after the task's end, is
// left behind with a copy of the function. So a function that can be that slow must own whatever it needs.
using ToolFunction = std::function<Content(std::string_view arguments, std::stop_token stop)>;

namespace detail {

// A job, and the threads of the calls that it has asked for.
class AgentRun {
 public:
  explicit AgentRun(Owned<benthic_job> job) { shared_->job = std::move(job); }
  AgentRun(const AgentRun&) = delete;
  AgentRun& operator=(const AgentRun&) = delete;
  ~AgentRun() {
    benthic_job_cancel(job());
    for (auto& [ticket, stop] : stops_) stop.request_stop();
    std::unique_lock lock(shared_->mutex);
    shared_->job.reset();
    shared_->ended.wait_for(lock, std::chrono::seconds(1), [&] { return shared_->running == 0; });
  }

  benthic_job* job() const { return shared_->job.get(); }

  void start(uint64_t ticket, ToolFunction function, std::string arguments) {
    const std::stop_token stop = stops_[ticket].get_token();
    const std::lock_guard lock(shared_->mutex);
    std::thread(perform, shared_, ticket, std::move(function), std::move(arguments), stop).detach();
    ++shared_->running;
  }
  void stop(uint64_t ticket) { stops_[ticket].request_stop(); }

 private:
  struct Shared {
    std::mutex mutex;
    std::condition_variable ended;
    int running = 0;
    Owned<benthic_job> job;  // null once the run is over
  };

  static void perform(const std::shared_ptr<Shared>& shared, uint64_t ticket, ToolFunction function,
                      const std::string& arguments, const std::stop_token& stop) {
    Content result;
    std::vector<benthic_part> parts;
    std::optional<std::string> failure;
    try {
      result = function(arguments, stop);
      parts = result.parts();
    } catch (const std::exception& error) {
      failure = error.what();
    } catch (...) {
      failure = "the tool threw an exception of an unknown type";
    }
    function = nullptr;
    const std::lock_guard lock(shared->mutex);
    if (shared->job && failure) benthic_job_answer(shared->job.get(), ticket, failure->data(), failure->size(), 1);
    if (shared->job && !failure) benthic_job_answer_parts(shared->job.get(), ticket, parts.data(), parts.size());
    --shared->running;
    shared->ended.notify_all();
  }

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::map<uint64_t, std::stop_source> stops_;
};

}  // namespace detail

// A conversation in which the model calls tools until it has an answer. It runs one task at a time, and a second one
// meanwhile throws BENTHIC_BUSY. Many agents may share a model, and may outlive its object.
class Agent {
 public:
  // `history` may hold a system message, or be the conversation() of an earlier agent.
  explicit Agent(Model& model, const Options& options = {}, const Conversation& history = {})
      : handle_(detail::make<benthic_agent>(benthic_agent_create, model.handle(), history.handle(),
                                            detail::list_of(options).get())) {}

  // The time-out defaults to the agent's.
  Agent& add_tool(const Tool& tool, ToolFunction function, std::optional<double> timeout_seconds = {}) {
    if (!function) throw Error(BENTHIC_INVALID_ARGUMENT, "the tool '" + tool.name + "' has no function");
    detail::OptionList list;
    list.add("strict", tool.strict).add("timeout_seconds", timeout_seconds);
    const std::lock_guard lock(*mutex_);
    detail::check(benthic_agent_add_tool(handle(), detail::terminated(tool.name), detail::terminated(tool.description),
                                         detail::terminated(tool.parameters), list.get()));
    functions_[tool.name] = std::move(function);
    return *this;
  }

  // `options` go over the agent's for this task.
  Result run(const Content& task, const Options& options = {}, const Listener& listener = {}) {
    const std::vector<benthic_part> parts = task.parts();
    detail::AgentRun run(detail::make<benthic_job>(benthic_agent_run_parts, handle(), parts.data(), parts.size(),
                                                   detail::list_of(options).get()));
    return detail::copy_of(detail::follow(run.job(), listener, [&](const benthic_event& event) {
      if (event.type == BENTHIC_EVENT_STOP_TOOL) run.stop(event.ticket);
      if (event.type != BENTHIC_EVENT_RUN_TOOL) return;
      const std::lock_guard lock(*mutex_);
      run.start(event.ticket, functions_.at(event.call->name.data), detail::copy_of(event.call->arguments));
    }));
  }

  Conversation conversation() const {
    return Conversation(detail::make<benthic_conversation>(benthic_agent_conversation, handle()));
  }

  benthic_agent* handle() const { return handle_.get(); }

 private:
  detail::Owned<benthic_agent> handle_;
  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();  // guards the functions
  std::map<std::string, ToolFunction> functions_;
};

}  // namespace benthic::inline v1
