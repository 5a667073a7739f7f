// The functions of a model that return when they are done: loading, facts and tokens.

#include "hub/hub.h"
#include "library/boundary.h"
#include "library/inputs.h"
#include "library/loaded_model.h"
#include "library/prompt.h"

using namespace benthic;

namespace {

void give_tokens(std::span<const Token> found, benthic_token** tokens, size_t* count) {
  *tokens = allocated(found);
  *count = found.size();
}

}  // namespace

benthic_status benthic_model_load(const char* name, const benthic_option* options, benthic_load_listener listener,
                                  void* user_data, benthic_model** model) {
  return guarded([&] {
    output(model, "model");
    OptionReader reader(options);
    const LoadSettings settings = read_load_options(reader);
    reader.finish();

    FetchOptions fetch;
    fetch.progress = [&](const std::string& task, uint64_t done, uint64_t total) {
      if (listener == nullptr || listener(task.c_str(), done, total, user_data) == 0) return;
      fail(ErrorKind::cancelled, "the load was cancelled");
    };
    Package package = open_package(resolve_model(&required(name, "name"), fetch), settings.images);
    std::optional<Package> draft;
    if (!settings.draft_model.empty())
      draft = open_package(resolve_model(settings.draft_model, fetch), {.enabled = false});
    *model = new benthic_model{std::make_shared<LoadedModel>(std::move(package), draft ? &*draft : nullptr, settings)};
  });
}

void benthic_model_free(benthic_model* model) { free_at_home(model); }

const benthic_facts* benthic_model_facts(const benthic_model* model) {
  return model == nullptr ? nullptr : &model->loaded->facts();
}

int32_t benthic_model_prefill_chunk(const benthic_model* model) {
  return model == nullptr ? 0 : model->loaded->prefill_chunk();
}

benthic_status benthic_model_set_prefill_chunk(benthic_model* model, int32_t tokens) {
  return guarded([&] { required(model, "model").loaded->set_prefill_chunk(tokens); });
}

benthic_status benthic_model_clear_cache(benthic_model* model) {
  return guarded([&] { required(model, "model").loaded->engine().clear_cache(); });
}

benthic_status benthic_tokenize(const benthic_model* model, const char* text, size_t size,
                                const benthic_option* options, benthic_token** tokens, size_t* count) {
  return guarded([&] {
    output(tokens, "tokens");
    output(count, "count");
    OptionReader reader(options);
    const ControlTokens control_tokens = read_text_options(reader);
    bool add_bos = false;
    reader.read("add_bos", add_bos);
    reader.finish();
    const Tokenizer& tokenizer = required(model, "model").loaded->package().tokenizer;
    give_tokens(encode_text(tokenizer, bytes_argument(text, size, "text"), control_tokens, add_bos), tokens, count);
  });
}

benthic_status benthic_detokenize(const benthic_model* model, const benthic_token* tokens, size_t count, char** text,
                                  size_t* size) {
  return guarded([&] {
    output(text, "text");
    output(size, "size");
    const LoadedModel& loaded = *required(model, "model").loaded;
    const std::span<const Token> given = items_argument(tokens, count, "tokens");
    const int vocabulary_size = loaded.facts().vocabulary_size;
    for (const Token token : given) {
      if (token >= 0 && token < vocabulary_size) continue;
      fail(ErrorKind::invalid_argument, "there is no token {}; this model's are 0 to {}", token, vocabulary_size - 1);
    }
    const std::string decoded = loaded.package().tokenizer.decode(given);
    *text = allocated(decoded);
    *size = decoded.size();
  });
}

benthic_status benthic_render(const benthic_model* model, const benthic_conversation* conversation,
                              const benthic_option* options, benthic_token** tokens, size_t* count) {
  return guarded([&] {
    output(tokens, "tokens");
    output(count, "count");
    Conversation copy = required(conversation, "conversation").copy();
    OptionReader reader(options);
    read_template_options(reader, copy);
    bool open_reply = true;
    reader.read("open_reply", open_reply);
    reader.finish();
    const ChatFormats& formats = required(model, "model").loaded->formats();
    give_tokens(formats.render(copy, open_reply ? Ending::reply : Ending::history).tokens, tokens, count);
  });
}
