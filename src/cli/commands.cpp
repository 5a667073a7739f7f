#include "cli/commands.h"

#include <algorithm>
#include <string>

#include "base/error.h"

namespace benthic {

#define BENTHIC_COMMAND(name, summary) int name##_command(CommandLine& line);
#include "cli/commands.inl"
#undef BENTHIC_COMMAND

namespace {

constexpr Command kCommands[] = {
#define BENTHIC_COMMAND(name, summary) {#name, summary, name##_command},
#include "cli/commands.inl"  // NOLINT(readability-duplicate-include)
#undef BENTHIC_COMMAND
};

}  // namespace

Synopsis Command::synopsis() const {
  CommandLine line(std::string(name), std::string(summary), {"--help"});
  bool parsed = false;
  try {
    run(line);
  } catch (const HelpRequest&) {
    parsed = true;
  }
  BENTHIC_CHECK(parsed);
  return line.synopsis();
}

std::span<const Command> commands() { return kCommands; }

const Command* find_command(std::string_view name) {
  const auto found = std::ranges::find(commands(), name, &Command::name);
  return found == commands().end() ? nullptr : &*found;
}

}  // namespace benthic
