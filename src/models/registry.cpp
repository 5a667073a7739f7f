#include "models/registry.h"

#include <algorithm>
#include <string>

#include "base/error.h"
#include "models/blocks/rope.h"
#include "models/family.h"
#include "models/import/rearrange.h"

namespace benthic {

#define BENTHIC_FAMILY(name) Family name##_family();
#include "models/families/list.inl"
#undef BENTHIC_FAMILY

const std::vector<Family>& families() {
  static const std::vector<Family> all{
#define BENTHIC_FAMILY(name) name##_family(),
#include "models/families/list.inl"
#undef BENTHIC_FAMILY
  };
  return all;
}

namespace {

const Family& family_of(const Checkpoint& checkpoint) {
  const bool is_gguf = checkpoint.format == Checkpoint::Format::gguf;
  const std::string_view key = is_gguf ? "general.architecture" : "model_type";
  const std::string name = checkpoint.metadata.text(key);
  std::string known;
  for (const Family& family : families()) {
    const FamilyNames& names = family.names;
    if (is_gguf ? name == names.architecture : std::ranges::count(names.model_types, name) > 0) return family;
    known += known.empty() ? "" : ", ";
    known += names.architecture;
  }
  fail(ErrorKind::unsupported, "{}: the architecture '{}' ({}) is not supported; benthic runs {}",
       checkpoint.metadata.origin(), excerpt(name), key, known);
}

// Takes either format.
Checkpoint ready_to_load(const Checkpoint& source) {
  Checkpoint checkpoint = import_checkpoint(source);
  check_supported(checkpoint);
  const Family& family = family_of(checkpoint);
  const Metadata settings = checkpoint.metadata.under(fmt::format("{}.", family.names.architecture));
  split_fused_attention(checkpoint, settings);
  if (family.rearrange != nullptr) family.rearrange(checkpoint, settings);
  return checkpoint;
}

// A network, its output head, and the weights of both.
class FamilyModel final : public Model {
 public:
  FamilyModel(const Checkpoint& checkpoint, Backend& backend, const ModelOptions& options, Loader::Mode mode)
      : backend_(backend), step_(backend, plan_.layout) {
    Loader load(checkpoint, backend, options, mode);
    network_ = family_of(checkpoint).load(load);
    const std::string_view head = load.has("output.weight") ? "output.weight" : "token_embd.weight";
    head_ = load.matrix(head, load.dimensions().hidden, load.vocabulary_size());
    plan_ = load.finish();
    weights_ = load.take_weights();
  }

  const ModelPlan& plan() const { return plan_; }
  const ModelFacts& facts() const override { return plan_.facts; }
  const StateLayout& layout() const override { return plan_.layout; }

  Rows forward(std::span<const StepRun> runs, const StatePools& pools) override {
    step_.begin(runs, pools);
    return network_->forward(step_);
  }

  void logits(Rows hidden, Rows out) override {
    if (hidden.count > 0) backend_.matmul(hidden, {{head_, out}});
  }

 private:
  Backend& backend_;
  ModelPlan plan_;
  Weights weights_;
  std::unique_ptr<Network> network_;
  const Matrix* head_ = nullptr;
  Step step_;
};

}  // namespace

std::vector<FamilyNames> list_families() {
  std::vector<FamilyNames> names;
  for (const Family& family : families()) names.push_back(family.names);
  return names;
}

void check_supported(const Checkpoint& checkpoint) {
  const Family& family = family_of(checkpoint);
  Metadata settings = checkpoint.metadata.under(fmt::format("{}.", family.names.architecture));
  if (checkpoint.format == Checkpoint::Format::safetensors) {
    Importer importer(checkpoint, family.names.architecture);
    family.import_settings(importer);
    settings = importer.settings();
  }
  read_rope_scaling(settings);
  if (family.refuse_variants != nullptr) family.refuse_variants(settings);
}

Checkpoint import_checkpoint(const Checkpoint& checkpoint) {
  if (checkpoint.format == Checkpoint::Format::gguf) return checkpoint;
  const Family& family = family_of(checkpoint);
  Importer importer(checkpoint, family.names.architecture);
  family.import_settings(importer);
  family.import_tensors(importer);
  return importer.finish();
}

ModelPlan plan_model(const Checkpoint& checkpoint, Backend& backend, const ModelOptions& options) {
  return FamilyModel(ready_to_load(checkpoint), backend, options, Loader::Mode::plan).plan();
}

std::unique_ptr<Model> load_model(const Checkpoint& checkpoint, Backend& backend, const ModelOptions& options) {
  const Checkpoint ready = ready_to_load(checkpoint);
  // A fault in the last layer should not wait for gigabytes to load.
  FamilyModel(ready, backend, options, Loader::Mode::plan).plan();
  auto model = std::make_unique<FamilyModel>(ready, backend, options, Loader::Mode::load);
  backend.finish();
  return model;
}

}  // namespace benthic
