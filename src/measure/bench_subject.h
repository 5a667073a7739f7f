#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "engine/engine.h"
#include "measure/bench.h"
#include "measure/test_timer.h"
#include "package/backends.h"

namespace benthic {

// A model with the settings that need a load of their own. It takes memory only between load() and unload().
class BenchSubject {
 public:
  // Checks the model, and that each depth alone fits in `memory`. Reads no weight.
  BenchSubject(const BenchModel& model, const DeviceOptions& devices, std::optional<Placement> placement,
               KvType kv_type, int threads, const BenchOptions& options, uint64_t memory);

  const BenchSetting& setting() const { return setting_; }
  // What it takes to have these depths, in rising order, saved at once and to run any test on them.
  uint64_t bytes_needed(std::span<const int> depths) const;
  // The part of that which is state.
  uint64_t state_bytes(std::span<const int> depths) const;
  // For state, if a device is in use. Only that counts then.
  std::optional<uint64_t> device_budget() const { return device_budget_; }
  // Measures it, in bytes a second. It is 0 for a model that is split, which has no single one.
  double bandwidth();
  // What one step of a decode test reads, on average.
  uint64_t step_bytes(const BenchTest& test) const;

  // Does nothing if it is loaded. It cannot follow unload().
  void load(const TestTimer::Report& report);
  void unload();
  TestTimer& timer() { return *timer_; }
  Backend& backend() { return backends_->model(); }

 private:
  void plan_for_cpu(const std::string& name, std::optional<Placement> placement);
  int batch_tokens() const;
  int longest_workload() const;

  const BenchOptions& options_;
  uint64_t memory_;
  Checkpoint checkpoint_;
  std::optional<Backends> backends_;
  std::optional<uint64_t> device_budget_;
  ModelOptions model_options_;
  ModelPlan plan_;
  BenchSetting setting_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<TestTimer> timer_;
};

}  // namespace benthic
