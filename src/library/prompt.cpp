#include "library/prompt.h"

#include <utility>

#include "chat/image_prompt.h"
#include "library/boundary.h"
#include "library/inputs.h"
#include "library/loaded_model.h"
#include "models/settings.h"

namespace benthic {
namespace {

constexpr size_t kWidestRow = 1 << 24;

// Adds a part to the end of a prompt.
struct Appender {
  void operator()(const benthic_prompt::Tokens& tokens) const {
    prompt.tokens.insert(prompt.tokens.end(), tokens.begin(), tokens.end());
  }

  void operator()(const benthic_prompt::Text& part) const {
    (*this)(encode_text(model.package().tokenizer, part.text, part.control_tokens, prompt.tokens.empty()));
  }

  void operator()(const Image& image) const {
    const Package& package = model.package();
    const Message shown{.images = {{0, image}}};
    Prompt alone{.tokens = package.tokenizer.encode(text_with_placeholders(shown).bytes())};
    insert_images({{shown}}, package.tokenizer, package.image_sizing, alone);
    for (auto& [start, insert] : alone.inserts) prompt.inserts.emplace(prompt.tokens.size() + start, std::move(insert));
    (*this)(alone.tokens);
  }

  void operator()(const benthic_prompt::Rows& part) const {
    const size_t width = part.insert.embeddings->size() / part.insert.tokens;
    const benthic_facts& facts = model.facts();
    if (std::cmp_not_equal(width, facts.input_embedding_size)) {
      fail(ErrorKind::invalid_argument,
           "the embeddings have a width of {}, but this model's input_embedding_size is {}{}", width,
           facts.input_embedding_size,
           std::cmp_equal(width, facts.hidden_size) ? "; add the deepstack layers' values to each row, or zeros" : "");
    }
    prompt.inserts.emplace(prompt.tokens.size(), part.insert);
    prompt.tokens.insert(prompt.tokens.end(), part.insert.tokens, part.token);
  }

  const LoadedModel& model;
  Prompt& prompt;
};

}  // namespace

std::vector<Token> encode_text(const Tokenizer& tokenizer, std::string_view text, ControlTokens control_tokens,
                               bool add_bos) {
  const ByteRange whole{0, text.size()};
  const bool is_literal = control_tokens == ControlTokens::literal && !text.empty();
  return tokenizer.encode(text, {.literal = std::span(&whole, is_literal ? 1 : 0), .add_bos = add_bos});
}

}  // namespace benthic

using namespace benthic;

Prompt benthic_prompt::for_model(const LoadedModel& model) const {
  const std::lock_guard lock(mutex);
  Prompt prompt{.stop_tokens = model.package().stop_tokens};
  for (const auto& part : parts) std::visit(Appender{model, prompt}, part);
  if (prompt.tokens.empty()) fail(ErrorKind::invalid_argument, "the prompt is empty; give at least one token");
  return prompt;
}

benthic_status benthic_prompt_create(benthic_prompt** prompt) {
  return guarded([&] {
    benthic_prompt*& created = output(prompt, "prompt");
    created = new benthic_prompt;
  });
}

void benthic_prompt_free(benthic_prompt* prompt) { delete prompt; }

benthic_status benthic_prompt_add_text(benthic_prompt* prompt, const char* text, size_t size,
                                       const benthic_option* options) {
  return guarded([&] {
    OptionReader reader(options);
    benthic_prompt::Text part{text_argument(text, size, "text"), read_text_options(reader)};
    reader.finish();
    const std::lock_guard lock(required(prompt, "prompt").mutex);
    prompt->parts.emplace_back(std::move(part));
  });
}

benthic_status benthic_prompt_add_tokens(benthic_prompt* prompt, const benthic_token* tokens, size_t count) {
  return guarded([&] {
    const std::span<const Token> part = items_argument(tokens, count, "tokens");
    const std::lock_guard lock(required(prompt, "prompt").mutex);
    prompt->parts.emplace_back(benthic_prompt::Tokens(part.begin(), part.end()));
  });
}

benthic_status benthic_prompt_add_image(benthic_prompt* prompt, const void* file, size_t size) {
  return guarded([&] {
    const std::lock_guard lock(required(prompt, "prompt").mutex);
    prompt->parts.emplace_back(image_argument(file, size, "the prompt's image"));
  });
}

benthic_status benthic_prompt_add_embeddings(benthic_prompt* prompt, const float* values, size_t rows, size_t width,
                                             const benthic_option* options) {
  return guarded([&] {
    const std::lock_guard lock(required(prompt, "prompt").mutex);
    if (rows < 1 || std::cmp_greater(rows, kLongestContext) || width < 1 || width > kWidestRow) {
      fail(ErrorKind::invalid_argument,
           "the embeddings have {} rows of width {}; give 1 to {} rows of the model's input_embedding_size", rows,
           width, kLongestContext);
    }
    benthic_prompt::Rows part{.insert = {.tokens = static_cast<int>(rows)}};
    OptionReader reader(options);
    reader.read_within("columns", part.insert.columns, 1, part.insert.tokens);
    reader.read("token", part.token);
    reader.finish();
    const std::span<const float> given = items_argument(values, rows * width, "values");
    part.insert.embeddings = std::make_shared<const std::vector<float>>(given.begin(), given.end());
    part.insert.content = hash_bytes(std::as_bytes(std::span(*part.insert.embeddings)));
    prompt->parts.emplace_back(std::move(part));
  });
}
