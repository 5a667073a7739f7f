#include "models/import/importer.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "models/import/transforms.h"

namespace benthic {
namespace {

// The longest first.
constexpr std::array<std::string_view, 4> kWrappers{"model.language_model.", "language_model.model.", "language_model.",
                                                    "model."};
constexpr std::array<std::string_view, 4> kOtherModels{"mtp.", "visual.", "vision_tower.", "multi_modal_projector."};

std::string_view unwrapped(std::string_view name) {
  for (const std::string_view wrapper : kWrappers) {
    if (name.starts_with(wrapper)) return name.substr(wrapper.size());
  }
  return name;
}

bool is_skipped(std::string_view name) {
  return name.ends_with("rotary_emb.inv_freq") ||
         std::ranges::any_of(kOtherModels, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

Importer::Importer(const Checkpoint& source, std::string_view architecture)
    : source_(source),
      architecture_(architecture),
      config_(source.metadata.under("text_config.")),
      constants_(source.path.string()),
      settings_(source.metadata.origin()) {
  if (config_.entries().empty()) config_ = source.metadata;
  // The output head belongs to the wrapper.
  if (const Value* tied = source.metadata.find("tie_word_embeddings")) config_.set("tie_word_embeddings", *tied);
  if (!source.metadata.under("quantization_config.").entries().empty()) {
    fail(ErrorKind::unsupported, "{}: the weights are quantised with '{}'; use the original checkpoint or a GGUF file",
         config_.origin(), excerpt(source.metadata.text("quantization_config.quant_method", "an unnamed method")));
  }

  for (const auto& [name, value] : source.constants.entries()) constants_.set(unwrapped(name), value);
  for (const Tensor& tensor : source.tensors) {
    const std::string_view name = unwrapped(tensor.name);
    if (is_skipped(name)) continue;
    if (!waiting_.emplace(name, &tensor).second) {
      fail(ErrorKind::malformed, "{}: the tensor {} is there twice, under different prefixes; get a sound copy",
           source.path.string(), excerpt(name));
    }
    if (name.starts_with("layers.")) wrapper_ = tensor.name.substr(0, tensor.name.size() - name.size());
  }
}

void Importer::assume(std::string_view key, Value value) {
  if (!config_.contains(key)) config_.set(key, std::move(value));
}

void Importer::unsupported(std::string_view feature) const { fail_as_unsupported(config_, feature); }

int Importer::copy_count(std::string_view config_key, std::string_view key, int highest) {
  const int count = read_count(config_, config_key, highest);
  set_count(key, count);
  return count;
}

Tensor Importer::take(std::string_view name) {
  const auto found = waiting_.find(name);
  if (found == waiting_.end()) {
    fail(ErrorKind::malformed, "{}: the tensor {}{} is missing; download the model again", source_.path.string(),
         name.starts_with("lm_head.") ? "" : wrapper_, name);
  }
  const Tensor* tensor = found->second;
  waiting_.erase(found);
  return *tensor;
}

Tensor Importer::take(std::string_view name, const std::vector<int64_t>& shape) {
  return reshaped(source_.tensor(take(name).name, shape), shape);
}

void Importer::put(std::string_view name, Tensor tensor) {
  if (tensor.shape.size() == 1) tensor = as_f32(tensor);
  tensor.name = name;
  const bool is_new = tensors_.add(std::move(tensor));
  BENTHIC_CHECK(is_new);
}

Checkpoint Importer::finish() {
  if (!waiting_.empty()) {
    fail(ErrorKind::unsupported,
         "{}: the tensor {} has no place in a {} model of {} layers; config.json is not these weights' own, or it is a "
         "variant that benthic does not support",
         source_.path.string(), excerpt(waiting_.begin()->second->name), architecture_, dimensions().layers);
  }
  Checkpoint result{.path = source_.path,
                    .metadata = Metadata(source_.metadata.origin()),
                    .tensors = std::move(tensors_),
                    .files = source_.files};
  result.metadata.set("general.architecture", architecture_);
  for (const auto& [key, value] : settings_.entries()) result.metadata.set(architecture_ + "." + key, value);
  return result;
}

std::string source_tensor(int layer, std::string_view name) { return fmt::format("layers.{}.{}", layer, name); }

}  // namespace benthic
