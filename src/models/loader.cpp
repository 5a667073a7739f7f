#include "models/loader.h"

#include <algorithm>

#include "base/error.h"
#include "compute/split/split_backend.h"

namespace benthic {
namespace {

constexpr size_t kCacheLineBytes = 64;

}  // namespace

Loader::Loader(const Checkpoint& checkpoint, Backend& backend, const ModelOptions& options, Mode mode)
    : WeightLoader(checkpoint, backend, options.placement, mode), options_(options) {
  ModelFacts& facts = plan_.facts;
  facts.architecture = checkpoint.metadata.text("general.architecture");
  settings_ = checkpoint.metadata.under(facts.architecture + ".");
  dimensions_ = read_dimensions(settings_);
  facts.hidden_size = dimensions_.hidden;
  facts.input_width = dimensions_.hidden * (1 + dimensions_.deepstack_layers);
  facts.layers = dimensions_.layers;
  facts.trained_context = dimensions_.context;

  const int64_t vocabulary = checkpoint.tensor("token_embd.weight").rows();
  if (vocabulary < 1 || vocabulary > kLargestWidth) {
    inconsistent(fmt::format("token_embd.weight has {} rows, which is no vocabulary's size", vocabulary));
  }
  facts.vocabulary_size = static_cast<int>(vocabulary);
}

void Loader::inconsistent(std::string_view problem) const { fail_as_inconsistent(settings_, problem); }

void Loader::extend_context(double tokens) {
  const int context = static_cast<int>(std::min<double>(tokens, kLongestContext));
  plan_.facts.trained_context = std::max(plan_.facts.trained_context, context);
}

KvStore Loader::add_kv(KvShape shape, int window) {
  shape.type = options_.kv_type;
  std::vector<PageGroup>& groups = plan_.layout.groups;
  auto group = std::ranges::find(groups, window, &PageGroup::window);
  if (group == groups.end()) group = groups.insert(group, {.window = window});
  const KvStore store{.offset = group->page_bytes, .group = static_cast<int>(group - groups.begin()), .shape = shape};
  group->parts.push_back({last_layer(), store.offset});
  group->page_bytes += backend().page_bytes(shape);
  plan_.layout.kv_stores.push_back(store);
  return store;
}

StateStore Loader::add_state(size_t bytes) {
  const StateStore store{.offset = plan_.layout.slot_bytes};
  plan_.layout.slot_parts.push_back({last_layer(), store.offset});
  // Never empty, since a store's offset is all that tells its layer.
  plan_.layout.slot_bytes += round_up(std::max<size_t>(bytes, 1), kCacheLineBytes);
  return store;
}

// Vision towers, and the layers for multi-token prediction.
bool Loader::is_skipped(std::string_view name) const {
  if (name.starts_with("v.") || name.starts_with("mm.") || name.starts_with("mtp.")) return true;
  const std::optional<int> layer = role_of(name).layer;
  return layer && *layer >= dimensions_.layers && *layer < settings_.integer("block_count");
}

ModelPlan Loader::finish() {
  for (const Tensor& tensor : checkpoint().tensors) {
    if (is_used(tensor.name) || is_skipped(tensor.name)) continue;
    fail(ErrorKind::unsupported,
         "{}: the tensor {} has no place in a {} model of {} layers; the file is damaged, or a variant that benthic "
         "does not support",
         checkpoint().path.string(), excerpt(tensor.name), plan_.facts.architecture, dimensions_.layers);
  }
  for (KvStore& store : plan_.layout.kv_stores) store.page_bytes = plan_.layout.groups[store.group].page_bytes;
  plan_.facts.parameters = counts().parameters;
  plan_.facts.weight_bytes = counts().file_bytes;
  plan_.facts.bytes_per_token = counts().bytes_per_token;
  plan_.resident_bytes = counts().resident_bytes;
  if (is_plan()) plan_.matrices = counts().matrices;
  return plan_;
}

}  // namespace benthic
