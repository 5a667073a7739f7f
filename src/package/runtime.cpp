#include "package/runtime.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "base/system.h"
#include "models/registry.h"
#include "models/vision/encoder.h"
#include "package/projector_hash.h"

namespace benthic {
namespace {

// The position flags describe the main model alone.
ModelOptions model_options(const RuntimeOptions& options, Placement placement, bool is_draft) {
  return {.kv_type = options.kv_type, .placement = placement, .rope = is_draft ? RopeOverrides() : options.rope};
}

const Checkpoint* checked_draft(const Package& package, const Package* draft) {
  if (draft == nullptr) return nullptr;
  // Models of one family differ in how many spare rows follow the vocabulary.
  const auto shared = static_cast<Token>(std::min(package.tokenizer.size(), draft->tokenizer.size()));
  for (Token token = 0; token < shared; ++token) {
    const std::string_view main_piece = package.tokenizer.piece(token);
    const std::string_view draft_piece = draft->tokenizer.piece(token);
    if (main_piece == draft_piece || main_piece.empty() || draft_piece.empty()) continue;
    fail(ErrorKind::invalid_argument,
         "the draft model {} has another vocabulary (token {} is '{}', not '{}'); choose one of the same family",
         draft->checkpoint.path.string(), token, excerpt(draft_piece), excerpt(main_piece));
  }
  return &draft->checkpoint;
}

void announce(const MemoryPlan& plan, const RuntimeOptions& options) {
  if (plan.placement == Placement::mapped && !options.placement) {
    notice("the weights ({}) and the context do not fit in {} of memory, so the weights stay in their file",
           format_bytes(plan.packed_bytes), format_bytes(plan.usable_bytes));
  }
  if (options.engine.context == 0 && plan.context < plan.trained_context) {
    notice("memory limits the context to {} of the model's {} tokens ({}); -c sets another size", plan.context,
           plan.trained_context, format_bytes(plan.context_bytes));
  }
}

Footprint cpu_footprint(const Checkpoint& checkpoint, Backend& backend, const RuntimeOptions& options,
                        const Checkpoint* draft, const Checkpoint* projector) {
  Footprint footprint;
  std::vector<StateLayout> layouts;
  const auto count = [&](const Checkpoint& model, bool is_draft) {
    const ModelPlan packed = plan_model(model, backend, model_options(options, Placement::packed, is_draft));
    const ModelPlan mapped = plan_model(model, backend, model_options(options, Placement::mapped, is_draft));
    footprint.packed_bytes += packed.resident_bytes;
    footprint.mapped_bytes += mapped.resident_bytes;
    if (!is_draft) footprint.trained_context = packed.facts.trained_context;
    layouts.push_back(packed.layout);
  };
  count(checkpoint, false);
  if (draft != nullptr) count(*draft, true);
  const uint64_t encoder_bytes = projector == nullptr ? 0 : VisionEncoder::plan(*projector, backend);
  footprint.packed_bytes += encoder_bytes;
  footprint.mapped_bytes += encoder_bytes;
  footprint.state_bytes = [layouts, batch = options.engine.batch_tokens](int tokens) {
    uint64_t bytes = 0;
    for (const StateLayout& layout : layouts) bytes += sequence_bytes(layout, tokens, batch);
    return bytes;
  };
  return footprint;
}

// For an image of the default largest size: each patch's residual, queries, keys and values, and the embeddings.
uint64_t encoder_working_bytes(const VisionSettings& vision) {
  const uint64_t per_token = 4 * uint64_t{1} * vision.token_patches() * vision.hidden + vision.output_width();
  return kFirstScratchBytes + sizeof(float) * kDefaultMostImageTokens * per_token;
}

DeviceFootprint device_footprint(const Checkpoint& checkpoint, const Backends& backends, const RuntimeOptions& options,
                                 const Checkpoint* draft, const Checkpoint* projector) {
  const int batch = options.engine.batch_tokens;
  DeviceFootprint footprint = backends.measure(checkpoint, model_options(options, Placement::packed, false), batch);
  if (draft != nullptr) {
    const DeviceFootprint small = backends.measure(*draft, model_options(options, Placement::packed, true), batch);
    footprint.draft = small.head;
    for (const DeviceFootprint::Layer& layer : small.layers) (footprint.draft += layer.experts) += layer.rest;
    footprint.draft_state_bytes = small.state_bytes;
  }
  if (projector != nullptr) {
    const uint64_t on_cpu = VisionEncoder::plan(*projector, backends.cpu());
    const uint64_t working = encoder_working_bytes(read_vision_settings(projector->metadata));
    footprint.encoder = {VisionEncoder::plan(*projector, *backends.device()) + working, on_cpu, on_cpu};
  }
  return footprint;
}

}  // namespace

MemoryPlan plan_runtime(const Checkpoint& checkpoint, Backends& backends, const RuntimeOptions& options,
                        const Checkpoint* draft, const Checkpoint* projector) {
  const uint64_t memory = std::min(available_memory(), options.memory_limit.value_or(UINT64_MAX));
  const int context = options.engine.context;
  const auto measure = [&] { return device_footprint(checkpoint, backends, options, draft, projector); };
  if (const std::optional<MemoryPlan> plan = backends.plan(measure, memory, context, options.placement)) return *plan;
  return plan_memory(cpu_footprint(checkpoint, backends.cpu(), options, draft, projector), memory, context,
                     options.placement);
}

Runtime::Runtime(const Package& package, const RuntimeOptions& options, const Package* draft)
    : Runtime(package.checkpoint, options, checked_draft(package, draft),
              package.projector ? &*package.projector : nullptr) {}

Runtime::Runtime(const Checkpoint& checkpoint, const RuntimeOptions& options, const Checkpoint* draft,
                 const Checkpoint* projector)
    : backends_(options.devices, options.threads),
      plan_(plan_runtime(checkpoint, backends_, options, draft, projector)) {
  backends_.adopt(plan_);
  announce(plan_, options);
  const ModelOptions main_options = model_options(options, backends_.placement_on(backend(), plan_.placement), false);
  // It opens first, so that new weights are hashed while they load.
  disk_cache_ = open_disk_cache(options.disk_cache, checkpoint, main_options, backend());
  model_ = load_model(checkpoint, backend(), main_options);
  if (draft != nullptr) {
    const Placement placement = backends_.placement_on(backends_.draft(), plan_.placement);
    draft_model_ = load_model(*draft, backends_.draft(), model_options(options, placement, true));
  }
  if (projector != nullptr) {
    const std::optional<Hash> identity =
        disk_cache_ ? remembered_projector_hash(options.disk_cache, *projector) : std::nullopt;
    encoder_ = std::make_unique<VisionEncoder>(*projector, backends_.encoder(), identity);
  }

  EngineOptions engine = options.engine;
  if (engine.memory_budget == 0) engine.memory_budget = plan_.state_budget;
  if (disk_cache_) engine.tier = disk_cache_.get();
  engine.draft_model = draft_model_.get();
  engine.draft_backend = &backends_.draft();
  engine.encoder = encoder_.get();
  engine_ = std::make_unique<Engine>(*model_, backend(), engine);
}

Runtime::~Runtime() = default;

}  // namespace benthic
