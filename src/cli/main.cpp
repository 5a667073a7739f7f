#include <fmt/core.h>

#include <cstdio>
#include <exception>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "base/allocator.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/progress_bar.h"
#include "cli/terminal.h"
#include "package/devices.h"

namespace benthic {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;
constexpr int kInterrupted = 130;

void print_usage(std::FILE* stream) {
  fmt::print(stream, "benthic runs open language models on this machine.\n\n");
  fmt::print(stream, "Usage: benthic COMMAND [MODEL] [OPTIONS]\n\nCommands:\n");
  for (const Command& command : commands()) fmt::print(stream, "  {:<13}{}\n", command.name, command.summary);
  fmt::print(stream, "\nMODEL is a GGUF file, a safetensors folder, or owner/repo[:QUANT] on Hugging Face.\n");
  fmt::print(stream, "`benthic COMMAND --help` lists a command's options.\n");
}

int dispatch(std::vector<std::string> arguments) {
  if (arguments.empty()) {
    print_usage(stderr);
    return kBadUsage;
  }
  if (arguments.size() == 2 && arguments[0] == "help") arguments = {arguments[1], "--help"};
  const std::string& name = arguments[0];
  if (name == "help" || name == "--help" || name == "-h") {
    print_usage(stdout);
    return 0;
  }
  if (name == "--version") {
    fmt::print("benthic {}\n", BENTHIC_VERSION);
    return 0;
  }
  if (name == "--list-devices") {
    fmt::print("{}", describe_devices());
    return 0;
  }
  const Command* command = find_command(name);
  if (command == nullptr) {
    fail(ErrorKind::invalid_argument, "there is no command '{}'; `benthic --help` lists them", name);
  }
  CommandLine line(name, std::string(command->summary), {arguments.begin() + 1, arguments.end()});
  try {
    return command->run(line);
  } catch (const HelpRequest& help) {
    fmt::print("{}", help.text);
    return 0;
  }
}

void print_notice(std::string_view text) {
  erase_progress_bar();
  std::fputs(fmt::format("benthic: {}\n", one_line(text)).c_str(), stderr);
}

int report(std::string_view message, int status) {
  print_notice(fmt::format("error: {}", message));
  return status;
}

int status_for(ErrorKind kind) {
  if (kind == ErrorKind::invalid_argument) return kBadUsage;
  return kind == ErrorKind::cancelled ? kInterrupted : kFailure;
}

}  // namespace
}  // namespace benthic

int main(int count, char** arguments) {
  using namespace benthic;
  return_large_blocks_when_freed();
  set_notice_sink(print_notice);
  try {
    const int status = dispatch({arguments + 1, arguments + count});
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail_with_errno("write", "the standard output");
    return status;
  } catch (const Error& error) {
    return report(error.what(), status_for(error.kind()));
  } catch (const std::bad_alloc&) {
    return report("out of memory; try a smaller context (-c) or a smaller model", kFailure);
  } catch (const std::exception& error) {
    return report(error.what(), kFailure);
  }
}
