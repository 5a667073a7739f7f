// The jobs of a model: replies, logits and saved states.

#include <utility>

#include "library/boundary.h"
#include "library/inputs.h"
#include "library/job.h"
#include "library/loaded_model.h"
#include "library/prompt.h"

using namespace benthic;

namespace {

using ChannelPointer = std::shared_ptr<Channel>;

auto progress_sender(Channel& channel) {
  return [&channel](const Progress& progress) { channel.send({.type = BENTHIC_EVENT_PROGRESS, .progress = progress}); };
}

auto text_sender(Channel& channel, int32_t type) {
  return [&channel, type](std::string_view text) { channel.send({.type = type, .text = std::string(text)}); };
}

Reply write_reply(LoadedModel& model, const Prompt& prompt, const ReplyOptions& options, Channel& channel,
                  const std::stop_token& stop) {
  const ReplyListener listener{.on_progress = progress_sender(channel),
                               .on_reasoning = text_sender(channel, BENTHIC_EVENT_REASONING),
                               .on_text = text_sender(channel, BENTHIC_EVENT_TEXT)};
  Reply reply;
  model.run(model.replier().request(prompt, options, listener, [&](Reply made) { reply = std::move(made); }), stop);
  if (reply.result.error) std::rethrow_exception(reply.result.error);
  return reply;
}

// In the order of an agent's round.
Outcome announce(const Reply& reply, Channel& channel) {
  Outcome outcome = outcome_of(reply.message, reply.result);
  outcome.invalid_calls = static_cast<int>(reply.invalid_calls.size());
  channel.send({.type = BENTHIC_EVENT_MESSAGE, .outcome = outcome});
  for (const ToolCall& call : reply.message.tool_calls) channel.send({.type = BENTHIC_EVENT_TOOL_CALL, .call = call});
  for (const auto& [call, problem] : reply.invalid_calls) {
    channel.send({.type = BENTHIC_EVENT_INVALID_CALL, .text = problem, .call = call});
  }
  return outcome;
}

Outcome compute_logits(LoadedModel& model, const Prompt& prompt, int last, Channel& channel,
                       const std::stop_token& stop) {
  std::vector<float> logits;
  Request request{
      .prompt = prompt.tokens, .max_tokens = 0, .logits_from = static_cast<int>(prompt.tokens.size()) - last};
  request.inserts = prompt.inserts;
  request.on_logits = [&](int /*position*/, std::span<const float> row) {
    logits.reserve(last * row.size());
    logits.insert(logits.end(), row.begin(), row.end());
  };
  request.on_progress = [send = progress_sender(channel)](const Progress& progress) {
    send(progress);
    return true;
  };
  const Result result = model.run(std::move(request), stop);
  if (result.reason == FinishReason::cancelled) fail(ErrorKind::cancelled, "the work was cancelled");
  Outcome outcome = outcome_of(result);
  outcome.logits = std::move(logits);
  return outcome;
}

// `prepare` checks and copies the arguments on the caller's thread, and returns the work.
template <class Prepare>
benthic_status start(benthic_model* model, const benthic_option* options, benthic_job** job, const Prepare& prepare) {
  return guarded([&] {
    output(job, "job");
    OptionReader reader(options);
    benthic_job::Work work = prepare(required(model, "model").loaded, reader);
    reader.finish();
    *job = new benthic_job(std::move(work));
  });
}

// A blob must be able to compute its state again, and holds nothing for that but tokens.
std::vector<Token> tokens_of(const benthic_prompt* prompt, const LoadedModel& model) {
  Prompt input = required(prompt, "prompt").for_model(model);
  if (!input.inserts.empty()) {
    fail(ErrorKind::unsupported, "a saved state cannot hold images or embeddings; the option cache_disk keeps those");
  }
  return std::move(input.tokens);
}

}  // namespace

benthic_status benthic_generate(benthic_model* model, const benthic_prompt* prompt, const benthic_option* options,
                                benthic_job** job) {
  return start(model, options, job, [&](const std::shared_ptr<LoadedModel>& loaded, OptionReader& reader) {
    const ReplyOptions settings = read_generation_options(reader, loaded->package());
    const Prompt input = required(prompt, "prompt").for_model(*loaded);
    return [=](const ChannelPointer& channel, const std::stop_token& stop) {
      return announce(write_reply(*loaded, input, settings, *channel, stop), *channel);
    };
  });
}

benthic_status benthic_chat(benthic_model* model, const benthic_conversation* conversation,
                            const benthic_option* options, benthic_job** job) {
  return start(model, options, job, [&](const std::shared_ptr<LoadedModel>& loaded, OptionReader& reader) {
    Conversation copy = required(conversation, "conversation").copy();
    if (copy.messages.empty()) fail(ErrorKind::invalid_argument, "the conversation is empty; add a message");
    const ReplyOptions settings = read_chat_options(reader, loaded->package(), copy);
    const ChatFormat* format = &loaded->formats().of(copy);
    return [=](const ChannelPointer& channel, const std::stop_token& stop) mutable {
      const Prompt input = format->render(copy);
      const Reply reply = write_reply(*loaded, input, settings, *channel, stop);
      copy.messages.push_back(reply.message);
      if (!stop.stop_requested()) Replier::prepare_next_turn(loaded->engine(), *format, copy, input, reply, settings);
      return announce(reply, *channel);
    };
  });
}

benthic_status benthic_logits(benthic_model* model, const benthic_prompt* prompt, const benthic_option* options,
                              benthic_job** job) {
  return start(model, options, job, [&](const std::shared_ptr<LoadedModel>& loaded, OptionReader& reader) {
    const Prompt input = required(prompt, "prompt").for_model(*loaded);
    int last = 1;
    reader.read_within("last", last, 1, static_cast<int>(input.tokens.size()));
    return [=](const ChannelPointer& channel, const std::stop_token& stop) {
      return compute_logits(*loaded, input, last, *channel, stop);
    };
  });
}

benthic_status benthic_save_state(benthic_model* model, const benthic_prompt* prompt, const benthic_option* options,
                                  benthic_job** job) {
  return start(model, options, job, [&](const std::shared_ptr<LoadedModel>& loaded, OptionReader& /*reader*/) {
    return [loaded, tokens = tokens_of(prompt, *loaded)](const ChannelPointer& channel, const std::stop_token& stop) {
      SavedBlob blob = loaded->blobs().save(tokens, {progress_sender(*channel), stop});
      Outcome outcome = outcome_of(blob.result);
      outcome.state = std::move(blob.bytes);
      return outcome;
    };
  });
}

benthic_status benthic_restore_state(benthic_model* model, const void* state, size_t size,
                                     const benthic_option* options, benthic_job** job) {
  return start(model, options, job, [&](const std::shared_ptr<LoadedModel>& loaded, OptionReader& /*reader*/) {
    const std::span<const std::byte> bytes = items_argument(static_cast<const std::byte*>(state), size, "state");
    return [=](const ChannelPointer& channel, const std::stop_token& stop) {
      RestoredBlob blob = loaded->blobs().restore(bytes, {progress_sender(*channel), stop});
      Outcome outcome = outcome_of(blob.result);
      outcome.tokens = std::move(blob.tokens);
      return outcome;
    };
  });
}
