#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cli/commands.h"

namespace benthic {
namespace {

constexpr std::string_view kOpening = R"(.SH NAME
benthic \- run open language models on this machine
.SH SYNOPSIS
.B benthic
.I COMMAND
.RI [ MODEL ]
.RI [ OPTIONS ]
.SH DESCRIPTION
.I MODEL
is a GGUF file, a safetensors folder, or owner/repo[:QUANT] on Hugging Face, which is downloaded once.
A value follows its flag after a space or an equals sign.
Results go to the standard output, and notices, progress and errors to the standard error.
)";

constexpr std::string_view kClosing = R"(.SH EXIT STATUS
0 is success, 1 a failure of the work, 2 a wrong command, flag or value,
3 a limit that ended an agent's task, and 130 an interruption.
.SH SEE ALSO
The whole manual, with the environment variables, is installed in share/doc/benthic.
)";

// One line of text, in which nothing is a request or is typeset as another character.
std::string roff(std::string_view text) {
  std::string out = "\\&";
  for (const char character : text) {
    switch (character) {
      case '\\':
        out += "\\e";
        break;
      case '-':
        out += "\\-";
        break;
      case '\'':
        out += "\\(aq";
        break;
      case '`':
        out += "\\(ga";
        break;
      case '"':
        out += "\\(dq";
        break;
      case '\n':
        out += ' ';
        break;
      default:
        out += character;
    }
  }
  return out;
}

struct Section {
  std::string heading;
  std::string entries;
};

// In the order of --help.
std::vector<Section> sections_of(const Synopsis& synopsis) {
  std::vector<Section> sections = {{"Arguments", ""}, {"Options", ""}};
  for (const Synopsis::Entry& option : synopsis.options) {
    if (option.section.empty()) continue;
    const std::string heading = option.position.empty() ? option.section : "Arguments";
    auto section = std::ranges::find(sections, heading, &Section::heading);
    if (section == sections.end()) section = sections.insert(section, {heading, ""});
    section->entries += fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(option.label), roff(option.help));
  }
  std::erase_if(sections, [](const Section& section) { return section.entries.empty(); });
  return sections;
}

// `first_with` remembers which command each group of options was printed under.
void print_command(const Command& command, std::map<std::string, std::string_view>& first_with) {
  const Synopsis synopsis = command.synopsis();
  std::string usage = fmt::format("benthic {} [OPTIONS]", command.name);
  for (const Synopsis::Entry& option : synopsis.options) {
    if (!option.position.empty() && !option.section.empty()) usage += " " + option.usage;
  }
  fmt::print(".SH benthic {}\n\\fB{}\\fR\n.PP\n{}.\n", command.name, roff(usage), roff(command.summary));
  if (!synopsis.footer.empty()) fmt::print("{}\n", roff(synopsis.footer));

  for (const Section& section : sections_of(synopsis)) {
    fmt::print(".SS {}\n", roff(section.heading));
    const auto [first, is_new] = first_with.try_emplace(section.heading + section.entries, command.name);
    if (is_new || section.heading == "Arguments") {
      fmt::print("{}", section.entries);
    } else {
      fmt::print("As for \\fB{}\\fR.\n", first->second);
    }
  }
}

}  // namespace

int manual_command(CommandLine& line) {
  line.footer("To read it: benthic manual | man -l -");
  line.parse();

  fmt::print(".TH BENTHIC 1 \"\" \"benthic {}\" \"User Commands\"\n.nh\n.ad l\n{}", BENTHIC_VERSION, kOpening);
  std::map<std::string, std::string_view> first_with;
  for (const Command& command : commands()) print_command(command, first_with);
  fmt::print("{}", kClosing);
  return 0;
}

}  // namespace benthic
