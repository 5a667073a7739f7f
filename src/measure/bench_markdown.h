#pragma once

#include <span>
#include <string>
#include <vector>

#include "measure/bench.h"
#include "measure/markdown.h"

namespace benthic {

// A result's row, with a column for each setting that the options vary.
std::vector<MarkdownCell> markdown_cells(const BenchResult& result, const BenchOptions& options);
// The build, and each back end with the mean of its bandwidths.
std::string markdown_footer(std::span<const BenchResult> results);

}  // namespace benthic
