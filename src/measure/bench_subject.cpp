#include "measure/bench_subject.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/log.h"
#include "measure/bandwidth.h"
#include "measure/device_bandwidth.h"

namespace benthic {
namespace {

// The name of the file's recipe, or else of the type that holds the most weights.
std::string type_label(const Checkpoint& checkpoint) {
  static const std::map<int64_t, std::string> mixes{{11, "Q3_K_S"}, {12, "Q3_K_M"}, {13, "Q3_K_L"}, {14, "Q4_K_S"},
                                                    {15, "Q4_K_M"}, {16, "Q5_K_S"}, {17, "Q5_K_M"}};
  const auto mix = mixes.find(checkpoint.metadata.integer("general.file_type", -1));
  if (mix != mixes.end()) return mix->second;
  std::map<TensorType, int64_t> weights;
  for (const Tensor& tensor : checkpoint.tensors) weights[tensor.type] += tensor.columns() * tensor.rows();
  const auto most = std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; });
  return std::string(type_info(most->first).name);
}

std::string size_label(uint64_t parameters) {
  const auto count = static_cast<double>(parameters);
  if (count >= 1e9) return fmt::format("{:.1f}B", count / 1e9);
  return count >= 1e6 ? fmt::format("{:.0f}M", count / 1e6) : fmt::format("{:.0f}K", count / 1e3);
}

// What a saved state holds that a deeper one cannot share: recurrent state, windows and the unfinished page.
uint64_t unshared_bytes(const StateLayout& layout) {
  uint64_t bytes = layout.slot_bytes;
  for (const PageGroup& group : layout.groups) bytes += group.page_bytes * (divide_up(group.window, kPageTokens) + 1);
  return bytes;
}

}  // namespace

BenchSubject::BenchSubject(const BenchModel& model, const DeviceOptions& devices, std::optional<Placement> placement,
                           KvType kv_type, int threads, const BenchOptions& options, uint64_t memory)
    : options_(options),
      memory_(memory),
      checkpoint_(import_checkpoint(model.checkpoint)),
      backends_(std::in_place, devices, threads),
      model_options_{.kv_type = kv_type, .placement = placement.value_or(Placement::packed)} {
  const int deepest = std::ranges::max(options.depths);
  const auto measure = [&] {
    DeviceFootprint footprint = backends_->measure(checkpoint_, model_options_, batch_tokens());
    plan_.layout = footprint.layout;
    footprint.state_bytes = [bytes = state_bytes({&deepest, 1})](int) { return bytes; };
    return footprint;
  };
  const MemoryPlan plan =
      backends_->plan(measure, memory, deepest + longest_workload(), placement).value_or(MemoryPlan());
  backends_->adopt(plan);
  if (plan.offload) {
    device_budget_ = plan.state_budget;
    model_options_.placement = backends_->placement_on(backend(), plan.placement);
  }
  plan_ = plan_model(checkpoint_, backend(), model_options_);
  if (!plan.offload) plan_for_cpu(model.name, placement);

  const ModelFacts& facts = plan_.facts;
  const Split split = plan.offload.value_or(Offload()).split;
  setting_ = {
      .model_name = model.name,
      .model_type = fmt::format("{} {} {}", facts.architecture, size_label(facts.parameters), type_label(checkpoint_)),
      .model_bytes = facts.weight_bytes,
      .parameters = facts.parameters,
      .backend = backend().description(),
      .threads = backend().threads(),
      .kv_type = kv_type,
      .placement = model_options_.placement,
      .gpu = plan.offload ? backends_->device_facts().name : "",
      .gpu_layers = backends_->gpu_layers(),
      .cpu_expert_layers = split.cpu_expert_layers > split.cpu_layers ? split.cpu_expert_layers : 0,
  };
}

void BenchSubject::plan_for_cpu(const std::string& name, std::optional<Placement> placement) {
  const int deepest = std::ranges::max(options_.depths);
  const uint64_t state = state_bytes({&deepest, 1});
  if (!placement && bytes_needed({&deepest, 1}) > memory_ && state + kWorkingBytes <= memory_) {
    notice("{} will run from the mapped file, since packed weights would not fit in memory", name);
    model_options_.placement = Placement::mapped;
    plan_ = plan_model(checkpoint_, backend(), model_options_);
  }
  if (bytes_needed({&deepest, 1}) > memory_) {
    fail(ErrorKind::out_of_memory,
         "{} at depth {} needs {} of memory, {} of it for the state, and {} is available; lower -d, -p or --parallel, "
         "or try -ctk q8_0 or --placement mapped",
         name, deepest, format_bytes(bytes_needed({&deepest, 1})), format_bytes(state), format_bytes(memory_));
  }
}

double BenchSubject::bandwidth() {
  if (backends_->device() == nullptr) return measure_bandwidth(setting_.threads);
  if (&backend() != backends_->device()) return 0;
  // More than any GPU's cache holds. A software device's figure is of no use, so it gets the least.
  const VulkanDevice& device = backends_->device_facts();
  const uint64_t bytes = std::min(uint64_t{1} << 30, device.free_bytes / 2);
  return measure_device_bandwidth(backend(), device.kind == VulkanDevice::Kind::software ? 0 : bytes);
}

uint64_t BenchSubject::bytes_needed(std::span<const int> depths) const {
  return plan_.resident_bytes + kWorkingBytes + state_bytes(depths);
}

uint64_t BenchSubject::step_bytes(const BenchTest& test) const {
  const auto budget = checkpoint_.metadata.integer(plan_.facts.architecture + ".attention.indexer.top_k", 0);
  const int visible = test.depth + (test.workload.generated + 1) / 2;
  return plan_.facts.bytes_per_token +
         test.parallel * state_bytes_read(plan_.layout, backends_->model(), visible, static_cast<int>(budget));
}

void BenchSubject::load(const TestTimer::Report& report) {
  if (model_) return;
  report(fmt::format("loading {}", setting_.model_name));
  model_ = load_model(checkpoint_, backend(), model_options_);
  // With no tier and no cache, nothing is reused but what the timer saves.
  const EngineOptions engine_options{
      .context = std::ranges::max(options_.depths) + longest_workload(),
      .batch_tokens = batch_tokens(),
      .step_seconds = 0,
      .memory_budget = device_budget_.value_or(memory_ - plan_.resident_bytes),
      .cache_budget = 0,
  };
  engine_ = std::make_unique<Engine>(*model_, backend(), engine_options);
  timer_ = std::make_unique<TestTimer>(*engine_, plan_.facts.vocabulary_size, report);
}

void BenchSubject::unload() {
  timer_.reset();
  engine_.reset();
  model_.reset();
  backends_.reset();
}

uint64_t BenchSubject::state_bytes(std::span<const int> depths) const {
  const uint64_t sequences = std::ranges::max(options_.parallel);
  const int batch = batch_tokens();
  const auto whole = [&](int tokens) { return tokens > 0 ? sequence_bytes(plan_.layout, tokens, batch) : 0; };
  uint64_t bytes = sequences * (whole(longest_workload()) + unshared_bytes(plan_.layout));
  for (const int depth : depths) {
    const bool shares = !options_.synthetic_depth && depth != depths.back();
    bytes += (shares ? unshared_bytes(plan_.layout) : whole(depth)) + (sequences - 1) * whole(depth);
  }
  return bytes;
}

int BenchSubject::batch_tokens() const {
  return std::max(std::ranges::max(options_.micro_batches), EngineOptions().batch_tokens);
}

int BenchSubject::longest_workload() const {
  int longest = 0;
  for (const Workload& workload : options_.workloads) longest = std::max(longest, workload.prompt + workload.generated);
  return longest;
}

}  // namespace benthic
