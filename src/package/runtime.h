#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "compute/backend.h"
#include "engine/engine.h"
#include "formats/checkpoint.h"
#include "models/model.h"
#include "models/options.h"
#include "package/backends.h"
#include "package/disk_cache.h"
#include "package/memory_plan.h"
#include "package/package.h"

namespace benthic {

struct RuntimeOptions {
  int threads = 0;  // 0 is one per usable core
  KvType kv_type = KvType::f16;
  RopeOverrides rope;
  std::optional<Placement> placement;    // by default, packed if it fits
  std::optional<uint64_t> memory_limit;  // in bytes, for everything; never more than is available
  DiskCacheOptions disk_cache;
  // The plan sets `memory_budget` if it is 0, and so the default context. The draft model and the encoder are not given
  // here.
  EngineOptions engine;
  DeviceOptions devices;
};

// Works out what fits, and reads no weight. `draft` and `projector` may be null.
MemoryPlan plan_runtime(const Checkpoint& checkpoint, Backends& backends, const RuntimeOptions& options,
                        const Checkpoint* draft = nullptr, const Checkpoint* projector = nullptr);

// A model, loaded and ready: its back ends, its weights and an engine.
// Before it reads a weight it refuses what cannot fit, and gives a notice of any choice that memory forced on it.
class Runtime {
 public:
  // Throws if the draft model has another vocabulary. The packages need not outlive the runtime.
  Runtime(const Package& package, const RuntimeOptions& options, const Package* draft = nullptr);
  // For work that needs no tokenizer. The checkpoints may be in either format.
  Runtime(const Checkpoint& checkpoint, const RuntimeOptions& options, const Checkpoint* draft = nullptr,
          const Checkpoint* projector = nullptr);
  ~Runtime();

  Backend& backend() { return backends_.model(); }
  Model& model() { return *model_; }
  Engine& engine() { return *engine_; }
  const MemoryPlan& plan() const { return plan_; }

 private:
  // In the order of construction: each needs those before it.
  Backends backends_;
  MemoryPlan plan_;
  std::unique_ptr<Tier> disk_cache_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<Model> draft_model_;
  std::unique_ptr<VisionEncoder> encoder_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace benthic
