#include "measure/bench_markdown.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/system.h"
#include "compute/kv_shapes.h"
#include "measure/bench_report.h"
#include "measure/statistics.h"

namespace benthic {

std::vector<MarkdownCell> markdown_cells(const BenchResult& result, const BenchOptions& options) {
  const BenchOptions defaults;
  const BenchSetting& setting = result.setting;
  const double mebibytes = static_cast<double>(setting.model_bytes) / (1 << 20);
  const double millions = static_cast<double>(setting.parameters) / 1e6;
  std::vector<MarkdownCell> cells{
      {"model", -24, escape_markdown(setting.model_type)},
      {"size", 10,
       mebibytes < 1024 ? fmt::format("{:.2f} MiB", mebibytes) : fmt::format("{:.2f} GiB", mebibytes / 1024)},
      {"params", 8, millions < 1000 ? fmt::format("{:.2f} M", millions) : fmt::format("{:.2f} B", millions / 1000)},
      {"backend", -1, backend_name(setting)},
      {"threads", 1, std::to_string(setting.threads)},
  };
  if (options.models.size() > 1) {
    size_t width = 0;
    for (const BenchModel& model : options.models) width = std::max(width, escape_markdown(model.name).size());
    cells.insert(cells.begin() + 1, {"file", -static_cast<int>(width), escape_markdown(setting.model_name)});
  }
  const auto is_set = [&](auto member) {
    return std::ranges::any_of(options.devices,
                               [&](const DeviceOptions& devices) { return (devices.*member).has_value(); });
  };
  if (is_set(&DeviceOptions::gpu_layers)) cells.push_back({"ngl", 1, std::to_string(setting.gpu_layers)});
  if (is_set(&DeviceOptions::cpu_expert_layers))
    cells.push_back({"n_cpu_moe", 1, std::to_string(setting.cpu_expert_layers)});
  if (options.batches != defaults.batches) cells.push_back({"n_batch", 1, std::to_string(result.test.batch)});
  if (options.micro_batches != defaults.micro_batches) {
    cells.push_back({"n_ubatch", 1, std::to_string(result.test.micro_batch)});
  }
  if (options.kv_types != defaults.kv_types) {
    cells.push_back({"type_k", 1, kv_type_name(setting.kv_type)});
    cells.push_back({"type_v", 1, kv_type_name(setting.kv_type)});
  }
  if (options.placements != defaults.placements)
    cells.push_back({"weights", 1, std::string(name_of(setting.placement))});
  cells.push_back({"test", options.synthetic_depth ? 30 : 18, result.test.name()});
  const std::vector<double> speeds = result.speeds();
  cells.push_back({"t/s", 18, fmt::format("{:.2f} ± {:.2f}", mean(speeds), standard_deviation(speeds))});
  if (options.bandwidth) {
    cells.push_back(
        {"bandwidth", 1, result.bandwidth > 0 ? fmt::format("{:.0f}%", 100 * result.bandwidth_share()) : ""});
  }
  return cells;
}

std::string markdown_footer(std::span<const BenchResult> results) {
  std::map<std::pair<int, std::string>, std::vector<double>> bandwidths;  // by threads and back end
  for (const BenchResult& result : results) {
    std::vector<double>& readings = bandwidths[{result.setting.threads, result.setting.backend}];
    if (result.bandwidth > 0) readings.push_back(result.bandwidth);
  }
  std::string text = fmt::format("\nbuild: benthic-{} ({})\n", BENTHIC_VERSION, BENTHIC_VERSION_NUMBER);
  for (const auto& [backend, readings] : bandwidths) {
    text += fmt::format("{}: {}", escape_markdown(processor_name()), escape_markdown(backend.second));
    text += readings.empty() ? "\n" : fmt::format(" reads {:.1f} GB/s\n", mean(readings) / 1e9);
  }
  return text;
}

std::string profile_table(const BenchResult& result) {
  const BenchSetting& setting = result.setting;
  std::string text = fmt::format("\n{}, {}, {} KV, {}: {}\n\n", escape_markdown(setting.model_name), setting.backend,
                                 kv_type_name(setting.kv_type), name_of(setting.placement), result.test.name());
  double total = 0;
  for (const OpTime& op : result.profile) total += op.seconds;
  for (const OpTime& op : result.profile) {
    const std::vector<MarkdownCell> cells{
        {"op", -18, op.op},
        {"kernel", -28, op.kernel},
        {"calls", 7, std::to_string(op.calls)},
        {"ms", 10, fmt::format("{:.3f}", op.seconds * 1e3)},
        {"us a call", 10, fmt::format("{:.1f}", op.seconds * 1e6 / static_cast<double>(op.calls))},
        {"share", 6, fmt::format("{:.1f}%", 100 * op.seconds / total)},
    };
    if (&op == &result.profile.front()) text += markdown_header(cells);
    text += markdown_row(cells);
  }
  return text + fmt::format("\nThe ops took {:.3f} ms. A repetition without the profile took {:.3f} ms.\n", total * 1e3,
                            mean(result.seconds) * 1e3);
}

}  // namespace benthic
