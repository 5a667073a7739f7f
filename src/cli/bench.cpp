#include "measure/bench.h"

#include <fmt/core.h>

#include <cstdio>
#include <optional>
#include <vector>

#include "base/file.h"
#include "base/log.h"
#include "cli/bench_flags.h"
#include "cli/model_flags.h"
#include "measure/bench_report.h"
#include "measure/output_path.h"

namespace benthic {
namespace {

struct Output {
  std::FILE* stream;
  BenchReport report;
};

void print_now(std::FILE* stream, std::string_view text) {
  fmt::print(stream, "{}", text);
  std::fflush(stream);
}

}  // namespace

int bench_command(CommandLine& line) {
  BenchFlags flags = parse_bench_flags(line);
  BenchOptions& options = flags.options;
  for (const std::string& name : flags.models) options.models.push_back({name, open_checkpoint(locate_model(name))});
  if (flags.progress) options.on_progress = write_notice;

  std::optional<AtomicFile> plot;
  if (!flags.plot.empty()) {
    for (const BenchModel& model : options.models) refuse_overwriting(flags.plot, model.checkpoint);
    plot.emplace(flags.plot);
  }

  std::vector<Output> outputs;
  if (flags.output) outputs.push_back({stdout, BenchReport(*flags.output, options)});
  if (flags.error_output) outputs.push_back({stderr, BenchReport(*flags.error_output, options)});
  std::vector<BenchResult> all;
  run_bench(options, [&](std::span<const BenchResult> results) {
    for (Output& output : outputs) print_now(output.stream, output.report.add(results));
    all.insert(all.end(), results.begin(), results.end());
  });
  for (const Output& output : outputs) print_now(output.stream, output.report.finish());

  for (const BenchResult& result : all) {
    if (options.profile) print_now(stderr, profile_table(result));
  }
  if (plot) {
    const std::string picture = plot_against_depth(all);
    plot->write(std::as_bytes(std::span(picture)));
    plot->commit();
  }
  return 0;
}

}  // namespace benthic
