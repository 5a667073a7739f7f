#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compute/backend.h"
#include "formats/checkpoint.h"
#include "package/devices.h"

namespace benthic {

struct BenchModel {
  std::string name;  // as the user gave it
  Checkpoint checkpoint;
};

// A prefill of `prompt` tokens, then a decode of `generated`. Either may be 0.
struct Workload {
  int prompt = 0;
  int generated = 0;

  bool operator==(const Workload&) const = default;
};

// Every combination runs. No list is empty.
struct BenchOptions {
  std::vector<BenchModel> models;
  std::vector<std::optional<Placement>> placements{std::nullopt};  // without a value, packed if that fits
  std::vector<DeviceOptions> devices{DeviceOptions()};
  std::vector<KvType> kv_types{KvType::f16};
  std::vector<int> threads{0};
  std::vector<int> depths{0};
  // A step takes the smaller of the two.
  std::vector<int> batches{2048};
  std::vector<int> micro_batches{512};
  std::vector<int> parallel{1};
  std::vector<Workload> workloads{{512, 0}, {0, 128}};

  int repetitions = 5;
  double delay_seconds = 0;  // before each repetition
  bool warm_up = true;
  bool synthetic_depth = false;
  bool profile = false;
  bool bandwidth = true;
  uint64_t memory = UINT64_MAX;  // for the models and their states; never more than is available
  bool lose_depths = false;      // drops the saved depths after each round, so that restores fail
  std::function<void(std::string_view line)> on_progress;
};

// One test on one loaded model.
struct BenchTest {
  int depth = 0;
  int batch = 0;
  int micro_batch = 0;
  int parallel = 1;
  Workload workload;
  bool synthetic = false;

  // Such as "pp512", "tg128 @ d4096" or "pp512+tg128 x8 @ d4096 (synthetic)".
  std::string name() const;
};

// A model as it was loaded.
struct BenchSetting {
  std::string model_name;
  std::string model_type;  // such as "llama 135M Q8_0"
  uint64_t model_bytes = 0;
  uint64_t parameters = 0;
  std::string backend;
  int threads = 0;
  KvType kv_type = KvType::f16;
  Placement placement = Placement::packed;
  std::string gpu;  // its name; empty if the CPU does everything
  int gpu_layers = 0;
  int cpu_expert_layers = 0;
};

struct BenchResult {
  BenchSetting setting;
  BenchTest test;
  std::string time;             // of the start, in ISO 8601
  std::vector<double> seconds;  // of each repetition
  // For a test of decode alone: what one step must read, and the bytes a second that the machine can. Otherwise 0.
  uint64_t step_bytes = 0;
  double bandwidth = 0;
  std::vector<OpTime> profile;  // of one more repetition

  // Tokens a second of each repetition, over all sequences.
  std::vector<double> speeds() const;
  double bandwidth_share() const;
};

// Refuses what cannot fit before any work starts. Tests that fit in memory together take turns, one repetition each,
// and are reported together.
void run_bench(const BenchOptions& options, const std::function<void(std::span<const BenchResult>)>& report);

}  // namespace benthic
