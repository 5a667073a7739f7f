#include "compute/cpu/context.h"

namespace benthic::cpu {

void Step::assign(std::span<const Run> runs) {
  runs_.clear();
  run_of_row_.clear();
  tables_.clear();
  pages_.clear();
  for (const Run& run : runs) {
    const int first_row = static_cast<int>(run_of_row_.size());
    run_of_row_.insert(run_of_row_.end(), run.count, static_cast<int>(runs_.size()));
    runs_.push_back({first_row, run.start, run.count, run.slot, run.tentative, tables_.size()});
    for (const std::span<const int32_t> table : run.pages) {
      tables_.push_back(pages_.size());
      pages_.insert(pages_.end(), table.begin(), table.end());
    }
  }
}

}  // namespace benthic::cpu
