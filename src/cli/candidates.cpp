#include "cli/candidates.h"

#include <algorithm>
#include <set>

#include "cli/commands.h"
#include "hub/hub.h"

namespace benthic {
namespace {

using Entry = Synopsis::Entry;

Candidates command_names() {
  Candidates found;
  for (const Command& command : commands()) {
    found.words.push_back({std::string(command.name), std::string(command.summary)});
  }
  return found;
}

Candidates flags_of(const Synopsis& synopsis) {
  Candidates found;
  for (const Entry& option : synopsis.options) {
    if (option.section.empty()) continue;
    for (const std::string& flag : option.flags) found.words.push_back({flag, option.help});
  }
  found.words.push_back({"--help", "List the options"});
  return found;
}

// `prefix` is empty, or a flag with its equals sign.
Candidates values_of(const Entry* option, const std::string& prefix = "") {
  if (option == nullptr) return {};
  Candidates found;
  for (const std::string& choice : option->choices) found.words.push_back({prefix + choice, ""});
  const bool is_model = option->kind == "MODEL" || option->position == "MODEL";
  found.files = is_model || option->kind == "FILE" || option->kind == "FOLDER";
  if (!is_model) return found;
  for (const StoredModel& model : list_models(hub_settings_from_environment())) {
    found.words.push_back({prefix + model.name.text(), model.kind});
  }
  return found;
}

const Entry* option_named(const Synopsis& synopsis, const std::string& argument) {
  const std::string flag = argument.substr(0, argument.find('='));
  for (const Entry& option : synopsis.options) {
    if (std::ranges::find(option.flags, flag) != option.flags.end()) return &option;
  }
  return nullptr;
}

const Entry* option_at(const Synopsis& synopsis, int position, const std::set<const Entry*>& flagged) {
  for (const Entry& option : synopsis.options) {
    if (option.position.empty() || flagged.contains(&option)) continue;
    if (position-- == 0 || option.repeatable) return &option;
  }
  return nullptr;
}

Candidates arguments_of(const Synopsis& synopsis, std::span<const std::string> before, const std::string& current) {
  std::set<const Entry*> flagged;
  const Entry* awaits_value = nullptr;
  bool flags_ended = false;
  int position = 0;
  for (const std::string& argument : before) {
    if (awaits_value != nullptr) {
      awaits_value = nullptr;
    } else if (!flags_ended && argument == "--") {
      flags_ended = true;
    } else if (const Entry* option = flags_ended ? nullptr : option_named(synopsis, argument)) {
      flagged.insert(option);
      if (!option->kind.empty() && argument.find('=') == std::string::npos) awaits_value = option;
    } else {
      ++position;
    }
  }

  if (awaits_value != nullptr) return values_of(awaits_value);
  if (flags_ended || !current.starts_with('-')) return values_of(option_at(synopsis, position, flagged));
  const size_t equals = current.find('=');
  if (equals == std::string::npos) return flags_of(synopsis);
  return values_of(option_named(synopsis, current), current.substr(0, equals + 1));
}

Candidates whatever_fits(std::span<const std::string> before, const std::string& current) {
  if (before.empty() && current.starts_with('-')) {
    return {
        {{"--help", "List the commands"}, {"--list-devices", "List the devices"}, {"--version", "Print the version"}}};
  }
  if (before.empty() || (before.size() == 1 && before[0] == "help")) return command_names();
  const Command* command = find_command(before[0]);
  return command == nullptr ? Candidates() : arguments_of(command->synopsis(), before.subspan(1), current);
}

}  // namespace

Candidates find_candidates(std::span<const std::string> typed) {
  const std::string& current = typed.back();
  Candidates found = whatever_fits(typed.first(typed.size() - 1), current);
  std::erase_if(found.words, [&](const Candidates::Word& word) { return !word.text.starts_with(current); });
  return found;
}

}  // namespace benthic
