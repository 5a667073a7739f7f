// The module benthic._native: the C interface, call for call. What makes it pleasant is in the package around it.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <exception>
#include <mutex>

#include "benthic/benthic.hpp"

namespace {

namespace nb = nanobind;
using namespace benthic;
using namespace benthic::detail;
using Pairs = std::vector<std::pair<std::string, std::string>>;
using Tokens = std::vector<Token>;
using Parts = std::vector<std::pair<int32_t, nb::bytes>>;

// Lets other Python threads run. A daemon thread that asks for the GIL after the interpreter has ended is unwound by
// force, which would abort the process from inside a destructor. It sleeps instead, as it does from Python 3.14 on.
class Unlocked {
 public:
  Unlocked() = default;
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* const state_ = PyEval_SaveThread();
};

// Freeing a model or a job may wait for a step, so other threads are let run.
template <class Handle>
struct Held {
  explicit Held(Owned<Handle> owned) : handle(std::move(owned)) {}
  Held(Held&&) = default;
  ~Held() {
    if (!handle) return;
    const Unlocked unlocked;
    handle.reset();
  }
  Handle* get() const { return handle.get(); }

  Owned<Handle> handle;
};
using HeldModel = Held<benthic_model>;
using HeldAgent = Held<benthic_agent>;
using HeldJob = Held<benthic_job>;

OptionList list_of(const Pairs& pairs) {
  OptionList list;
  for (const auto& [name, value] : pairs) list.add(name, value);
  return list;
}

std::vector<benthic_part> views_of(const Parts& parts) {
  std::vector<benthic_part> views;
  for (const auto& [type, bytes] : parts) views.push_back({type, bytes.data(), bytes.size()});
  return views;
}

template <class Function, class... Arguments>
HeldJob start(const Pairs& options, Function function, Arguments... arguments) {
  return HeldJob(make<benthic_job>(function, arguments..., list_of(options).get()));
}

nb::object text_of(const char* data, size_t size) {
  return nb::steal(PyUnicode_DecodeUTF8(data, static_cast<Py_ssize_t>(size), "replace"));
}
nb::object text_of(const benthic_text& text) { return text_of(text.data, text.size); }

nb::dict fields_of(const benthic_result& result) {
  nb::dict fields;
  fields["finish"] = result.finish;
  fields["text"] = text_of(result.text);
  fields["message"] = text_of(result.message->json);
  fields["tokens"] = Tokens(result.tokens, result.tokens + result.token_count);
  fields["logits"] = nb::bytes(result.logits, result.logit_count * sizeof(float));
  fields["state"] = nb::bytes(result.state, result.state_size);
  fields["reused"] = result.reused;
  fields["computed"] = result.computed;
  fields["generated"] = result.generated;
  fields["rounds"] = result.rounds;
  fields["calls"] = result.calls;
  fields["invalid_calls"] = result.invalid_calls;
  fields["seconds"] = result.seconds;
  return fields;
}

std::optional<nb::dict> next_event(HeldJob& job, int milliseconds) {
  const benthic_event* event = nullptr;
  {
    const Unlocked unlocked;
    check(benthic_job_next(job.get(), milliseconds, &event));
  }
  if (event == nullptr) return std::nullopt;
  nb::dict fields;
  fields["type"] = event->type;
  fields["round"] = event->round;
  fields["text"] = text_of(event->text);
  fields["ticket"] = event->ticket;
  fields["seconds"] = event->seconds;
  fields["is_error"] = event->is_error != 0;
  fields["images"] = event->images;
  if (const benthic_progress* progress = event->progress) {
    fields["progress"] = nb::make_tuple(progress->total, progress->reused, progress->done, progress->seconds);
  }
  if (const benthic_call* call = event->call) {
    fields["call"] = nb::make_tuple(text_of(call->id), text_of(call->name), text_of(call->arguments));
  }
  if (event->result != nullptr) fields["result"] = fields_of(*event->result);
  return fields;
}

nb::dict facts_of(const HeldModel& model) {
  const benthic_facts& facts = *benthic_model_facts(model.get());
  nb::dict fields;
  fields["architecture"] = facts.architecture;
  fields["parameters"] = facts.parameters;
  fields["context_size"] = facts.context_size;
  fields["trained_context_size"] = facts.trained_context_size;
  fields["vocabulary_size"] = facts.vocabulary_size;
  fields["hidden_size"] = facts.hidden_size;
  fields["input_embedding_size"] = facts.input_embedding_size;
  fields["layers"] = facts.layers;
  fields["has_chat_template"] = facts.has_chat_template != 0;
  fields["sees_images"] = facts.sees_images != 0;
  fields["device"] = facts.device;
  return fields;
}

// Python code runs in `on_progress`, so that is where Ctrl-C is raised.
HeldModel load(const nb::bytes& name, const Pairs& options, const nb::callable& on_progress) {
  struct Watcher {
    const nb::callable& on_progress;
    std::exception_ptr error;
  } watcher{on_progress};
  const benthic_load_listener listener = [](const char* task, uint64_t done, uint64_t total, void* user_data) {
    Watcher& self = *static_cast<Watcher*>(user_data);
    const nb::gil_scoped_acquire acquire;
    try {
      self.on_progress(task, done, total);
    } catch (const nb::python_error&) {
      self.error = std::current_exception();
    }
    return self.error ? 1 : 0;
  };
  const std::string path(name.c_str(), name.size());
  try {
    const Unlocked unlocked;
    return HeldModel(
        make<benthic_model>(benthic_model_load, terminated(path), list_of(options).get(), listener, &watcher));
  } catch (const Error&) {
    if (watcher.error) std::rethrow_exception(watcher.error);
    throw;
  }
}

// Notices come from any thread, which must not wait for the interpreter. They are kept until Python asks.
std::mutex notices_mutex;
std::vector<std::string> notices;

void keep_notice(const char* line, void* /*user_data*/) {
  const std::lock_guard lock(notices_mutex);
  notices.emplace_back(line);
}

std::vector<std::string> take_notices() {
  const std::lock_guard lock(notices_mutex);
  return std::exchange(notices, {});
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("benthic._errors").attr("Error");
    const std::string_view message = error.what();
    PyErr_SetObject(type.ptr(),
                    type(benthic_status_name(error.status()), text_of(message.data(), message.size())).ptr());
  }
}

void bind_prompt(nb::module_& module) {
  nb::class_<Prompt>(module, "Prompt")
      .def(nb::init<>())
      .def("add_tokens", [](Prompt& prompt, const Tokens& tokens) { prompt.add_tokens(tokens); })
      .def("add_image",
           [](Prompt& prompt, const nb::bytes& file) {
             const std::string_view bytes(file.c_str(), file.size());
             const Unlocked unlocked;
             check(benthic_prompt_add_image(prompt.handle(), bytes.data(), bytes.size()));
           })
      .def("add_embeddings",
           [](Prompt& prompt, const nb::bytes& bytes, size_t rows, size_t width, const Pairs& options) {
             if (bytes.size() != rows * width * sizeof(float))
               throw nb::value_error("the bytes are not that many floats");
             check(benthic_prompt_add_embeddings(prompt.handle(), static_cast<const float*>(bytes.data()), rows, width,
                                                 list_of(options).get()));
           });
}

void bind_model(nb::module_& module) {
  const nb::call_guard<Unlocked> unlocked;
  const auto on_prompt = [](auto function) {
    return [function](HeldModel& model, const Prompt& prompt, const Pairs& options) {
      return start(options, function, model.get(), prompt.handle());
    };
  };
  nb::class_<HeldModel>(module, "Model")
      .def_static("load", load)
      .def("facts", facts_of)
      .def("prefill_chunk", [](HeldModel& model) { return benthic_model_prefill_chunk(model.get()); })
      .def(
          "set_prefill_chunk",
          [](HeldModel& model, int tokens) { check(benthic_model_set_prefill_chunk(model.get(), tokens)); }, unlocked)
      .def(
          "clear_cache", [](HeldModel& model) { check(benthic_model_clear_cache(model.get())); }, unlocked)
      .def(
          "tokenize",
          [](HeldModel& model, const nb::bytes& text, const Pairs& options) {
            return collect<Tokens>(benthic_tokenize, model.get(), text.c_str(), text.size(), list_of(options).get());
          },
          unlocked)
      .def(
          "detokenize",
          [](HeldModel& model, const Tokens& tokens) {
            return collect<std::string>(benthic_detokenize, model.get(), tokens.data(), tokens.size());
          },
          unlocked)
      .def(
          "render",
          [](HeldModel& model, const std::string& conversation, const Pairs& options) {
            return collect<Tokens>(benthic_render, model.get(), Conversation::from_json(conversation).handle(),
                                   list_of(options).get());
          },
          unlocked)
      .def(
          "chat",
          [](HeldModel& model, const std::string& conversation, const Pairs& options) {
            return start(options, benthic_chat, model.get(), Conversation::from_json(conversation).handle());
          },
          unlocked)
      .def("generate", on_prompt(benthic_generate), unlocked)
      .def("logits", on_prompt(benthic_logits), unlocked)
      .def("save_state", on_prompt(benthic_save_state), unlocked)
      .def(
          "restore_state",
          [](HeldModel& model, const nb::bytes& state) {
            return start({}, benthic_restore_state, model.get(), state.data(), state.size());
          },
          nb::keep_alive<0, 2>())
      .def("agent", [](HeldModel& model, const std::string& conversation, const Pairs& options) {
        return HeldAgent(make<benthic_agent>(benthic_agent_create, model.get(),
                                             Conversation::from_json(conversation).handle(), list_of(options).get()));
      });
}

void bind_agent(nb::module_& module) {
  nb::class_<HeldAgent>(module, "Agent")
      .def("add_tool",
           [](HeldAgent& agent, const std::string& name, const std::string& description, const std::string& parameters,
              const Pairs& options) {
             check(benthic_agent_add_tool(agent.get(), terminated(name), terminated(description),
                                          terminated(parameters), list_of(options).get()));
           })
      .def("run",
           [](HeldAgent& agent, const Parts& task, const Pairs& options) {
             const std::vector<benthic_part> parts = views_of(task);
             const Unlocked unlocked;
             return start(options, benthic_agent_run_parts, agent.get(), parts.data(), parts.size());
           })
      .def("conversation", [](HeldAgent& agent) {
        return Conversation(make<benthic_conversation>(benthic_agent_conversation, agent.get())).to_json();
      });
}

}  // namespace

NB_MODULE(_native, module) {
  // A tool that never returns keeps its objects for good, which is no fault of ours to report.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  benthic_set_notice_handler(keep_notice, nullptr);
  module.def("version", benthic_version);
  module.def("take_notices", take_notices);
  nb::class_<HeldJob>(module, "Job")
      .def("next", next_event)
      .def("cancel", [](HeldJob& job) { benthic_job_cancel(job.get()); })
      .def("answer",
           [](HeldJob& job, uint64_t ticket, const Parts& result) {
             const std::vector<benthic_part> parts = views_of(result);
             const Unlocked unlocked;
             check(benthic_job_answer_parts(job.get(), ticket, parts.data(), parts.size()));
           })
      .def("answer_with_error", [](HeldJob& job, uint64_t ticket, const nb::bytes& text) {
        check(benthic_job_answer(job.get(), ticket, text.c_str(), text.size(), 1));
      });
  bind_prompt(module);
  bind_agent(module);
  bind_model(module);
}
