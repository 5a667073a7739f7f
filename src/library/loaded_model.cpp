#include "library/loaded_model.h"

#include <future>
#include <utility>

#include "base/error.h"

namespace benthic {
namespace {

// The caller's template must work. A fault in the model's own is kept for whoever needs a template.
std::optional<ChatFormats> formats_for(const Package& package, const LoadSettings& settings,
                                       std::exception_ptr& fault) {
  if (settings.chat_template) {
    return ChatFormats(
        ChatFormat(package.tokenizer, *settings.chat_template, package.stop_tokens, "the option chat_template"));
  }
  try {
    if (package.chat_template.empty()) fail(ErrorKind::unsupported, "the model has no chat template");
    return ChatFormats(package.tokenizer, package.chat_template, package.tool_template, package.stop_tokens);
  } catch (const Error& error) {
    fault = std::make_exception_ptr(
        Error(error.kind(), fmt::format("{}; give one in the option chat_template", error.what())));
    return std::nullopt;
  }
}

std::optional<ChatFormats> with_images(std::optional<ChatFormats> formats, const Package& package) {
  if (formats) formats->set_image_sizing(package.image_sizing);
  return formats;
}

benthic_facts facts_of(const Package& package, Runtime& runtime, bool has_chat_template, const std::string& device) {
  const ModelFacts& facts = runtime.model().facts();
  return {.architecture = facts.architecture.c_str(),
          .parameters = facts.parameters,
          .context_size = runtime.engine().context(),
          .trained_context_size = facts.trained_context,
          .vocabulary_size = facts.vocabulary_size,
          .hidden_size = facts.hidden_size,
          .input_embedding_size = facts.input_width,
          .layers = facts.layers,
          .has_chat_template = has_chat_template,
          .sees_images = package.projector.has_value(),
          .device = device.c_str()};
}

}  // namespace

LoadedModel::LoadedModel(Package package, const Package* draft, const LoadSettings& settings)
    : package_(std::move(package)),
      formats_(with_images(formats_for(package_, settings, template_fault_), package_)),
      replier_(package_.tokenizer),
      runtime_(package_, settings.runtime, draft),
      blobs_(runtime_, package_.checkpoint, settings.runtime),
      device_(runtime_.backend().description()),
      facts_(facts_of(package_, runtime_, formats_.has_value(), device_)),
      prefill_chunk_(settings.runtime.engine.batch_tokens),
      stepper_([this](const std::stop_token& stop) { engine().serve(stop); }) {}

const ChatFormats& LoadedModel::formats() const {
  if (!formats_) std::rethrow_exception(template_fault_);
  return *formats_;
}

void LoadedModel::set_prefill_chunk(int tokens) {
  engine().set_batch_tokens(OptionReader::checked_range("prefill_chunk", tokens, 1, kLargestPrefillChunk));
  prefill_chunk_ = tokens;
}

Result LoadedModel::run(Request request, const std::stop_token& stop) {
  const auto promise = std::make_shared<std::promise<Result>>();
  std::future<Result> future = promise->get_future();
  request.on_finish = [promise, on_finish = std::move(request.on_finish)](const Result& result) {
    if (on_finish) on_finish(result);
    promise->set_value(result);
  };
  const RequestId id = engine().submit(std::move(request));
  const std::stop_callback cancel(stop, [&] { engine().cancel(id); });
  Result result = future.get();
  if (result.error) std::rethrow_exception(result.error);
  return result;
}

}  // namespace benthic
