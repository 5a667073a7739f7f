#include "cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cctype>
#include <limits>
#include <map>

#include "base/error.h"

namespace benthic {
namespace {

// "-5", "-" and "- a list item" are values.
bool looks_like_flag(std::string_view argument) {
  const size_t dashes = argument.find_first_not_of('-');
  return (dashes == 1 || dashes == 2) && std::isalpha(static_cast<unsigned char>(argument[dashes])) != 0;
}

// CLI11 has no long flags with one dash, so it knows -ctk as --ctk.
std::string respell(const std::string& flag) { return flag.size() > 2 && flag[1] != '-' ? "-" + flag : flag; }

// Shows each option under the names that it was declared with.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() { column_width(40); }

  std::string make_option_name(const CLI::Option* option, bool /*positional*/) const override {
    const auto label = labels.find(option);
    return label == labels.end() ? "-h, --help" : label->second;
  }
  std::string make_option_usage(const CLI::Option* option) const override { return usages.at(option); }
  std::string make_option_opts(const CLI::Option* /*option*/) const override { return ""; }

  std::map<const CLI::Option*, std::string> labels;
  std::map<const CLI::Option*, std::string> usages;
};

}  // namespace

CommandLine::Option& CommandLine::Option::required() {
  required_ = true;
  return *this;
}

CommandLine::Option& CommandLine::Option::repeatable() {
  repeatable_ = true;
  return *this;
}

CommandLine::Option& CommandLine::Option::range(double lowest, double highest) {
  checks_.emplace_back([=](const std::string& text) {
    double number = 0;
    parse_value(text, number);
    if (number < lowest) fail(ErrorKind::invalid_argument, "it must be at least {}", lowest);
    if (number > highest) fail(ErrorKind::invalid_argument, "it must be at most {}", highest);
  });
  return *this;
}

CommandLine::Option& CommandLine::Option::at_least(double lowest) {
  return range(lowest, std::numeric_limits<double>::infinity());
}

CommandLine::Option& CommandLine::Option::choices(std::vector<std::string> allowed) {
  value_name_ = CLI::detail::join(allowed, "|");
  choices_ = allowed;
  checks_.emplace_back([allowed = std::move(allowed)](const std::string& text) {
    if (std::ranges::find(allowed, text) != allowed.end()) return;
    fail(ErrorKind::invalid_argument, "expected one of {}", CLI::detail::join(allowed, ", "));
  });
  return *this;
}

CommandLine::Option& CommandLine::Option::hidden() {
  section_.clear();
  return *this;
}

CommandLine::Option& CommandLine::Option::skips(std::vector<std::string> words) {
  skipped_ = std::move(words);
  return *this;
}

const std::string& CommandLine::Option::name() const { return position_.empty() ? flags_.front() : position_; }

std::string CommandLine::Option::label() const {
  if (flags_.empty()) return position_;
  const std::string flags = CLI::detail::join(flags_, ", ") + " " + value_name_;
  return position_.empty() ? flags : position_ + " or " + flags;
}

std::string CommandLine::Option::usage() const {
  const std::string text = repeatable_ ? position_ + "..." : position_;
  return required_ ? text : "[" + text + "]";
}

void CommandLine::Option::accept(const std::string& value) const {
  try {
    for (const Handler& check : checks_) check(value);
    handler_(value);
  } catch (const Error& error) {
    fail(error.kind(), "{} '{}': {}", name(), value, error.what());
  }
}

CommandLine::CommandLine(std::string command, std::string summary, std::vector<std::string> arguments)
    : command_(std::move(command)), summary_(std::move(summary)), arguments_(std::move(arguments)) {}

CommandLine::Option& CommandLine::option(std::string_view names, std::string value_name, Handler handler,
                                         std::string help) {
  Option added;
  for (const std::string& name : CLI::detail::split(std::string(names), ',')) {
    BENTHIC_CHECK(!name.empty() && find_flag(name) == nullptr);
    (name[0] == '-' ? added.flags_.emplace_back() : added.position_) = name;
  }
  added.kind_ = value_name;
  if (value_name.find('|') != std::string::npos) added.choices_ = CLI::detail::split(value_name, '|');
  added.value_name_ = added.position_.empty() ? std::move(value_name) : added.position_;
  added.help_ = std::move(help);
  added.section_ = section_;
  added.handler_ = std::move(handler);
  return options_.emplace_back(std::move(added));
}

CommandLine::Option& CommandLine::flag(std::string_view names, bool& value, std::string help, bool when_given) {
  return option(names, "", [&value, when_given](const std::string&) { value = when_given; }, std::move(help));
}

const CommandLine::Option* CommandLine::find_flag(std::string_view flag) const {
  for (const Option& option : options_) {
    if (std::ranges::find(option.flags_, flag) != option.flags_.end()) return &option;
  }
  return nullptr;
}

bool CommandLine::given(std::string_view name) const {
  const Option* flagged = find_flag(name);
  return std::ranges::any_of(given_,
                             [&](const Option* option) { return option == flagged || option->position_ == name; });
}

Synopsis CommandLine::synopsis() const {
  Synopsis synopsis{.footer = footer_};
  for (const Option& option : options_) {
    synopsis.options.push_back({option.position_, option.flags_, option.kind_, option.choices_, option.repeatable_,
                                option.section_, option.usage(), option.label(), option.help_});
  }
  return synopsis;
}

// Checks the flags, notes which were given, and spells them as CLI11 needs them.
std::vector<std::string> CommandLine::scan_flags() {
  std::vector<std::string> out;
  auto next = arguments_.begin();
  while (next != arguments_.end() && *next != "--") {
    const std::string& argument = *next++;
    if (!looks_like_flag(argument) || argument == "-h" || argument == "--help") {
      out.push_back(argument);
      continue;
    }
    const std::string flag = argument.substr(0, argument.find('='));
    const Option* option = find_flag(flag);
    if (option == nullptr) {
      fail(ErrorKind::invalid_argument, "unknown option {}; `benthic {} --help` lists them", flag, command_);
    }
    given_.push_back(option);
    out.push_back(respell(flag));
    const bool takes_value = !option->value_name_.empty();
    if (flag.size() < argument.size()) {
      if (!takes_value) fail(ErrorKind::invalid_argument, "{} takes no value", flag);
      out.push_back(argument.substr(flag.size() + 1));
    } else if (takes_value) {
      if (next == arguments_.end()) fail(ErrorKind::invalid_argument, "{} needs a value", flag);
      out.push_back(*next++);
    } else if (next != arguments_.end() && std::ranges::count(option->skipped_, *next) > 0) {
      ++next;
    }
  }
  out.insert(out.end(), next, arguments_.end());
  return out;
}

void CommandLine::parse() {
  std::vector<std::string> arguments = scan_flags();
  std::ranges::reverse(arguments);

  CLI::App app(summary_, "benthic " + command_);
  const auto formatter = std::make_shared<HelpFormatter>();
  app.formatter(formatter);
  app.footer(footer_);
  std::vector<const CLI::Option*> parsed;
  for (const Option& option : options_) {
    const bool by_position = !option.position_.empty() && !given(option.position_);
    std::string names = by_position ? option.position_ : CLI::detail::join(option.flags_, respell, ",");
    CLI::Option* added = option.value_name_.empty() ? app.add_flag(names) : app.add_option(names);
    added->description(option.help_)->group(option.section_);
    added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (by_position && option.repeatable_) added->expected(1, -1)->allow_extra_args();
    formatter->labels[added] = option.label();
    formatter->usages[added] = option.usage();
    parsed.push_back(added);
  }

  try {
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    throw HelpRequest{app.help()};
  } catch (const CLI::ExtrasError&) {
    fail(ErrorKind::invalid_argument, "unexpected argument '{}'; put text that has spaces in quotes",
         app.remaining().front());
  } catch (const CLI::ParseError& error) {
    fail(ErrorKind::invalid_argument, "{}; see `benthic {} --help`", error.what(), command_);
  }

  for (size_t index = 0; index < options_.size(); ++index) {
    const Option& option = options_[index];
    const std::vector<std::string>& values = parsed[index]->results();
    if (values.empty()) continue;
    given_.push_back(&option);
    for (size_t value = option.repeatable_ ? 0 : values.size() - 1; value < values.size(); ++value) {
      option.accept(values[value]);
    }
  }
  // Last, because a handler may end the command as --help does.
  for (const Option& option : options_) {
    if (!option.required_ || std::ranges::count(given_, &option) > 0) continue;
    fail(ErrorKind::invalid_argument, "{} is missing; see `benthic {} --help`", option.name(), command_);
  }
}

}  // namespace benthic
