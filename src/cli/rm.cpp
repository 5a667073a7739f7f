#include "base/error.h"
#include "base/log.h"
#include "cli/command_line.h"
#include "hub/hub.h"

namespace benthic {

int rm_command(CommandLine& line) {
  std::vector<ModelName> names;
  const auto add_name = [&](const std::string& text) {
    const auto name = parse_model_name(text);
    if (!name) fail(ErrorKind::invalid_argument, "rm takes a name that `benthic list` shows, and never a path");
    names.push_back(*name);
  };
  line.option("MODEL,-m,--model", "MODEL", add_name, "owner/repo:QUANT, or owner/repo for all of its files")
      .repeatable()
      .required();
  line.footer("Downloads are in the Hugging Face cache, so other programs that use it lose them too.");
  line.parse();

  const HubSettings settings = hub_settings_from_environment();
  for (const ModelName& name : names) {
    const uint64_t freed = remove_model(settings, name);
    fmt::print("removed {} ({} freed)\n", name.text(), format_bytes(freed));
  }
  return 0;
}

}  // namespace benthic
