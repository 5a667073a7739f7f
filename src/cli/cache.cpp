#include <algorithm>
#include <chrono>
#include <functional>
#include <map>

#include "base/error.h"
#include "base/file.h"
#include "base/local_time.h"
#include "base/log.h"
#include "cli/model_flags.h"
#include "cli/terminal.h"
#include "memory/disk/state_folder.h"

namespace benthic {
namespace {

constexpr uint64_t kLongestDescription = 8192;

struct ScopeSummary {
  Hash scope;
  uint64_t bytes = 0;
  int64_t tokens = 0;  // in the group that has the most, since a window's pages are kept only near checkpoints
  std::map<int, int64_t> tokens_by_group;
  int64_t checkpoints = 0;
  std::filesystem::file_time_type used = std::filesystem::file_time_type::min();
};

// The most recently used first.
std::vector<ScopeSummary> summarize(const std::vector<StoredFile>& files) {
  std::map<Hash, ScopeSummary> by_scope;
  for (const StoredFile& file : files) {
    ScopeSummary& summary = by_scope.try_emplace(file.scope, ScopeSummary{file.scope}).first->second;
    summary.bytes += file.bytes;
    summary.used = std::max(summary.used, file.used);
    if (!file.name) continue;
    if (file.name->part == kCheckpointPart) {
      ++summary.checkpoints;
    } else {
      summary.tokens_by_group[file.name->part] += file.name->tokens;
      summary.tokens = std::max(summary.tokens, summary.tokens_by_group[file.name->part]);
    }
  }
  std::vector<ScopeSummary> summaries;
  for (const auto& [scope, summary] : by_scope) summaries.push_back(summary);
  std::ranges::sort(summaries, std::greater(), &ScopeSummary::used);
  return summaries;
}

std::string description_of(const StateFolder& folder, const Hash& scope) {
  try {
    const InputFile file(folder.about(scope));
    std::string text(std::min(file.size(), kLongestDescription), ' ');
    file.read(0, std::as_writable_bytes(std::span(text)));
    if (text.ends_with('\n')) text.pop_back();
    return one_line(text);
  } catch (const Error&) {
    return "(unknown)";
  }
}

std::string format_time(std::filesystem::file_time_type time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(std::chrono::file_clock::to_sys(time));
  return format_local_time("%Y-%m-%d %H:%M", seconds.time_since_epoch().count());
}

void list(const StateFolder& folder, const std::vector<StoredFile>& files, uint64_t budget) {
  constexpr const char* kRow = "{:>10}  {:>9}  {:>11}  {:<16}  {}\n";
  if (!files.empty()) fmt::print(kRow, "SIZE", "TOKENS", "CHECKPOINTS", "LAST USED", "MODEL");
  for (const ScopeSummary& summary : summarize(files)) {
    fmt::print(kRow, format_bytes(summary.bytes), summary.tokens, summary.checkpoints, format_time(summary.used),
               description_of(folder, summary.scope));
  }
  fmt::print("{} of {} in {}\n", format_bytes(total_bytes(files)), format_bytes(budget),
             one_line(folder.root().string()));
}

}  // namespace

int cache_command(CommandLine& line) {
  std::string action = "list";
  std::optional<uint64_t> size;
  line.option("ACTION", action, "What to do (default: list)").choices({"list", "trim", "clear"});
  const auto set_size = [&](const std::string& text) { size = parse_size(text); };
  line.option("SIZE", "SIZE", set_size, "What trim leaves at most, such as 2G (default: the budget)");
  line.footer("The least recently used goes first. Models stay: `benthic rm` removes those.");
  line.parse();
  if (size && action != "trim") fail(ErrorKind::invalid_argument, "cache {} takes no size; cache trim does", action);

  const StateFolder folder(default_state_folder());
  std::error_code ignored;
  if (std::filesystem::exists(folder.root(), ignored)) folder.create();
  std::vector<StoredFile> files = folder.scan();
  const uint64_t held = total_bytes(files);
  const uint64_t budget = disk_budget_from_environment().value_or(folder.default_budget(held));
  if (action == "list") {
    list(folder, files, budget);
    return 0;
  }
  sort_by_worth(files);
  folder.shrink(files, action == "clear" ? 0 : size.value_or(budget));
  if (action == "clear") folder.clear();
  fmt::print("{} freed, {} left\n", format_bytes(held - total_bytes(files)), format_bytes(total_bytes(files)));
  return 0;
}

}  // namespace benthic
