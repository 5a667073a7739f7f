#pragma once

#include <span>
#include <string_view>

#include "cli/command_line.h"

namespace benthic {

struct Command {
  std::string_view name;
  std::string_view summary;
  int (*run)(CommandLine& line);

  // Runs the command only as far as its call of parse().
  Synopsis synopsis() const;
};

// Those of commands.inl.
std::span<const Command> commands();
// Null if there is none.
const Command* find_command(std::string_view name);

}  // namespace benthic
