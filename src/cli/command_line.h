#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace benthic {

// Each throws an Error that says what was expected.
void parse_value(std::string_view text, std::string& out);
void parse_value(std::string_view text, std::filesystem::path& out);
void parse_value(std::string_view text, int& out);
void parse_value(std::string_view text, int64_t& out);
void parse_value(std::string_view text, uint64_t& out);
void parse_value(std::string_view text, float& out);
void parse_value(std::string_view text, double& out);
// Such as "512M", "1.5GiB" or "0". Units are powers of 1,024, and a bare number is in MiB.
uint64_t parse_size(std::string_view text);

template <class Value>
void parse_value(std::string_view text, std::optional<Value>& out) {
  parse_value(text, out.emplace());
}

// Appends.
template <class Value>
void parse_value(std::string_view text, std::vector<Value>& out) {
  parse_value(text, out.emplace_back());
}

// What CommandLine::parse throws for --help.
struct HelpRequest {
  std::string text;
};

// What a command has declared, for its completions and the manual page.
struct Synopsis {
  struct Entry {
    std::string position;
    std::vector<std::string> flags;
    std::string kind;  // of its value, such as FILE; empty if it takes none
    std::vector<std::string> choices;
    bool repeatable = false;
    std::string section;  // empty if it is hidden
    std::string usage;    // this and the rest as --help shows them
    std::string label;
    std::string help;
  };

  std::vector<Entry> options;
  std::string footer;
};

// The arguments of one subcommand. A command declares its options, calls parse(), and only then does its work.
//
// `names` is a list such as "-ctk,--cache-type-k". A name with no dash is a positional argument. An option that has
// both kinds, such as "MODEL,-m,--model", takes a position only when none of its flags is given.
class CommandLine {
 public:
  using Handler = std::function<void(const std::string& value)>;

  class Option {
   public:
    Option& required();
    // Hands every occurrence to the option, in order. Otherwise the last one wins.
    Option& repeatable();
    // Refuses numbers outside the closed range.
    Option& range(double lowest, double highest);
    Option& at_least(double lowest);
    Option& choices(std::vector<std::string> allowed);
    Option& hidden();
    // For a flag that takes no value: skips one of these words if it comes next.
    Option& skips(std::vector<std::string> words);

   private:
    friend class CommandLine;

    const std::string& name() const;
    std::string label() const;
    std::string usage() const;
    void accept(const std::string& value) const;

    std::string position_;
    std::vector<std::string> flags_;
    std::string value_name_;  // empty for a flag that takes no value
    std::string kind_;        // the value's name as it was declared
    std::vector<std::string> choices_;
    std::string help_;
    std::string section_;
    Handler handler_;
    std::vector<Handler> checks_;
    std::vector<std::string> skipped_;
    bool required_ = false;
    bool repeatable_ = false;
  };

  CommandLine(std::string command, std::string summary, std::vector<std::string> arguments);

  // `value` is any type that parse_value takes, and keeps what it holds if the option is absent.
  template <class Value>
  Option& option(std::string_view names, Value& value, std::string help) {
    Option& added = option(
        names, value_name(&value), [&value](const std::string& text) { parse_value(text, value); }, std::move(help));
    return is_list(&value) ? added.repeatable() : added;
  }
  // An Error from `handler` gains the option's name and value.
  Option& option(std::string_view names, std::string value_name, Handler handler, std::string help);
  // Stores `when_given` in `value`.
  Option& flag(std::string_view names, bool& value, std::string help, bool when_given = true);
  // The heading in --help of the options declared after it.
  void section(std::string heading) { section_ = std::move(heading); }
  // Text for the end of --help.
  void footer(std::string text) { footer_ = std::move(text); }

  // Calls the options' handlers in the order of declaration.
  void parse();
  // Whether the option with this flag or position name was given. For use after parse().
  bool given(std::string_view name) const;
  Synopsis synopsis() const;

 private:
  template <class Value>
  static const char* value_name(const Value*) {
    if constexpr (std::is_arithmetic_v<Value>) return std::is_integral_v<Value> ? "N" : "X";
    return std::is_same_v<Value, std::filesystem::path> ? "FILE" : "TEXT";
  }
  template <class Value>
  static const char* value_name(const std::optional<Value>*) {
    return value_name<Value>(static_cast<const Value*>(nullptr));
  }
  template <class Value>
  static const char* value_name(const std::vector<Value>*) {
    return value_name<Value>(static_cast<const Value*>(nullptr));
  }
  static bool is_list(const void*) { return false; }
  template <class Value>
  static bool is_list(const std::vector<Value>*) {
    return true;
  }

  const Option* find_flag(std::string_view flag) const;
  std::vector<std::string> scan_flags();

  std::string command_;
  std::string summary_;
  std::vector<std::string> arguments_;
  std::string section_ = "Options";
  std::string footer_;
  std::deque<Option> options_;
  std::vector<const Option*> given_;
};

}  // namespace benthic
