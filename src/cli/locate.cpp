#include <optional>
#include <utility>

#include "cli/model_flags.h"
#include "cli/progress_bar.h"
#include "hub/hub.h"

namespace benthic {
namespace {

std::filesystem::path resolve_with_progress(const std::string& model, FetchOptions options) {
  std::optional<ProgressBar> bar;
  std::pair<std::string, uint64_t> shown;
  options.progress = [&](const std::string& task, uint64_t done, uint64_t total) {
    if (task != shown.first || total != shown.second) {
      shown = {task, total};
      bar.emplace(task, ProgressUnit::bytes);
    }
    bar->update(done, total);
  };
  return resolve_model(model, options);
}

}  // namespace

std::filesystem::path locate_model(const std::string& model, bool update) {
  return resolve_with_progress(model, {.update = update});
}

std::filesystem::path locate_tokenizer(const std::string& model) {
  return resolve_with_progress(model, {.tokenizer_only = true});
}

}  // namespace benthic
