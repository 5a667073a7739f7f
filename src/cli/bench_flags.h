#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/command_line.h"
#include "measure/bench.h"
#include "measure/bench_report.h"

namespace benthic {

struct BenchFlags {
  std::vector<std::string> models;
  BenchOptions options;  // with no models
  std::optional<ReportFormat> output = ReportFormat::markdown;
  std::optional<ReportFormat> error_output;
  std::filesystem::path plot;
  bool progress = false;
};

// Declares the flags of `benthic bench`, which are llama-bench's and a few more, and parses them.
BenchFlags parse_bench_flags(CommandLine& line);

}  // namespace benthic
