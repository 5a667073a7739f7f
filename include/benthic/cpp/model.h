#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "benthic/cpp/inputs.h"

namespace benthic::inline v1 {
namespace detail {

// The result lives as long as the job. `also` sees each event after the listener.
inline const benthic_result& follow(benthic_job* job, const Listener& listener,
                                    const std::function<void(const benthic_event&)>& also = {}) {
  const std::stop_callback cancel(listener.stop, [job] { benthic_job_cancel(job); });
  while (true) {
    const benthic_event* event = nullptr;
    check(benthic_job_next(job, -1, &event));
    tell(listener, *event);
    if (also) also(*event);
    if (event->type == BENTHIC_EVENT_DONE) return *event->result;
  }
}

}  // namespace detail

using Facts = benthic_facts;

// Several threads may use one model at once. Their work is batched, and gives what it would have given alone.
class Model {
 public:
  // `name` is a GGUF file, a safetensors folder or owner/repo[:QUANT].
  explicit Model(const std::string& name, const LoadOptions& options = {})
      : handle_(detail::make<benthic_model>(benthic_model_load, detail::terminated(name),
                                            detail::list_of(options).get(), nullptr, nullptr)) {}

  const Facts& facts() const { return *benthic_model_facts(handle()); }
  int prefill_chunk() const { return benthic_model_prefill_chunk(handle()); }
  void set_prefill_chunk(int tokens) { detail::check(benthic_model_set_prefill_chunk(handle(), tokens)); }
  void clear_cache() { detail::check(benthic_model_clear_cache(handle())); }

  std::vector<Token> tokenize(std::string_view text, const TokenizeOptions& options = {}) const {
    detail::OptionList list;
    list.add("control_tokens", options.control_tokens).add("add_bos", options.add_bos);
    return detail::collect<std::vector<Token>>(benthic_tokenize, handle(), text.data(), text.size(), list.get());
  }
  std::string detokenize(std::span<const Token> tokens) const {
    return detail::collect<std::string>(benthic_detokenize, handle(), tokens.data(), tokens.size());
  }
  // The tokens that chat() would give the model.
  std::vector<Token> render(const Conversation& conversation, const Options& options = {}) const {
    return detail::collect<std::vector<Token>>(benthic_render, handle(), conversation.handle(),
                                               detail::list_of(options).get());
  }

  // Continues the prompt.
  Result generate(const Prompt& prompt, const Options& options = {}, const Listener& listener = {}) {
    const auto job = start(benthic_generate, prompt.handle(), detail::list_of(options).get());
    return detail::copy_of(detail::follow(job.get(), listener));
  }
  // Writes the assistant's next message.
  Result chat(const Conversation& conversation, const Options& options = {}, const Listener& listener = {}) {
    const auto job = start(benthic_chat, conversation.handle(), detail::list_of(options).get());
    return detail::copy_of(detail::follow(job.get(), listener));
  }
  // [last, vocabulary_size]: the raw logits that follow each of the prompt's last tokens.
  std::vector<float> logits(const Prompt& prompt, int last = 1, const Listener& listener = {}) {
    const auto job = start(benthic_logits, prompt.handle(), detail::OptionList().add("last", last).get());
    const benthic_result& result = detail::follow(job.get(), listener);
    return {result.logits, result.logits + result.logit_count};
  }

  std::vector<std::byte> save_state(const Prompt& prompt, const Listener& listener = {}) {
    const auto job = start(benthic_save_state, prompt.handle(), nullptr);
    const benthic_result& result = detail::follow(job.get(), listener);
    const auto* bytes = static_cast<const std::byte*>(result.state);
    return {bytes, bytes + result.state_size};
  }
  // Any input that starts with the result's tokens then reuses the state.
  Result restore_state(std::span<const std::byte> state, const Listener& listener = {}) {
    const auto job = start(benthic_restore_state, state.data(), state.size(), nullptr);
    return detail::copy_of(detail::follow(job.get(), listener));
  }

  benthic_model* handle() const { return handle_.get(); }

 private:
  template <class Function, class... Arguments>
  detail::Owned<benthic_job> start(Function function, Arguments... arguments) {
    return detail::make<benthic_job>(function, handle(), arguments...);
  }

  detail::Owned<benthic_model> handle_;
};

}  // namespace benthic::inline v1
