#include <algorithm>

#include "base/log.h"
#include "cli/command_line.h"
#include "cli/terminal.h"
#include "hub/hub.h"

namespace benthic {

int list_command(CommandLine& line) {
  bool with_paths = false;
  line.flag("--paths", with_paths, "Show where each model is");
  line.parse();

  const std::vector<StoredModel> models = list_models(hub_settings_from_environment());
  if (models.empty()) {
    notice("no models are cached; `benthic pull owner/repo[:QUANT]` downloads one");
    return 0;
  }
  size_t width = 0;
  for (const StoredModel& model : models) width = std::max(width, model.name.text().size());
  const auto print_row = [&](const std::string& name, const std::string& size, const std::string& kind,
                             const std::string& path) {
    fmt::print("{:<{}}  {:>10}  {}\n", one_line(name), width, size,
               with_paths ? fmt::format("{:<11}  {}", kind, one_line(path)) : kind);
  };
  print_row("MODEL", "SIZE", "KIND", "PATH");
  for (const StoredModel& model : models)
    print_row(model.name.text(), format_bytes(model.bytes), model.kind, model.path);
  return 0;
}

}  // namespace benthic
