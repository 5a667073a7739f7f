#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "measure/bench.h"

namespace benthic {

enum class ReportFormat { markdown, csv, json, jsonl, sql };

// Writes results as llama-bench does, a few at a time. The pieces, joined in order, are the whole report.
class BenchReport {
 public:
  // The options decide which columns a Markdown table has.
  BenchReport(ReportFormat format, const BenchOptions& options);

  std::string add(std::span<const BenchResult> results);
  std::string finish() const;

 private:
  std::string row(const BenchResult& result) const;
  std::string header(const BenchResult& first) const;

  ReportFormat format_;
  const BenchOptions& options_;
  std::vector<BenchResult> results_;
};

// A Markdown table of where a test's time went.
std::string profile_table(const BenchResult& result);

// An SVG picture of speed against depth, with a panel for each workload.
std::string plot_against_depth(std::span<const BenchResult> results);

const char* backend_name(const BenchSetting& setting);
std::string_view name_of(Placement placement);

}  // namespace benthic
