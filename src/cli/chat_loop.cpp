#include "cli/chat_loop.h"

#include <cstdio>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "cli/chat_flags.h"
#include "cli/line_editor.h"
#include "cli/piped_lines.h"

namespace benthic {
namespace {

constexpr std::string_view kImageCommand = "/image";

std::string path_in(std::string argument) {
  argument.erase(argument.find_last_not_of(' ') + 1).erase(0, argument.find_first_not_of(' '));
  // A terminal puts quotes around a file that is dropped on it.
  const bool is_quoted = argument.size() > 1 && (argument.front() == '\'' || argument.front() == '"') &&
                         argument.back() == argument.front();
  return is_quoted ? argument.substr(1, argument.size() - 2) : argument;
}

class ChatLoop {
 public:
  ChatLoop(const ChatPartner& partner, std::vector<PlacedImage> attached)
      : partner_(partner), attached_(std::move(attached)) {}

  void talk_at_terminal(const std::string& first) {
    const InterruptScope between_turns(InterruptScope::Mode::quiet);
    LineEditor editor;
    print_help();
    for (std::optional<std::string> line = first; line; line = editor.read_message()) {
      try {
        if (handle(*line, InterruptScope::Mode::quiet) == Outcome::leave) return;
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::io) throw;
        const bool is_full = error.kind() == ErrorKind::context_overflow;
        notice("error: {}{}", error.what(), is_full ? " (/clear starts afresh)" : "");
      }
    }
  }

  bool talk_through_pipe(const std::string& first) {
    PipedLines lines;
    for (std::optional<std::string> line = first; line; line = lines.next()) {
      const Outcome outcome = handle(*line, InterruptScope::Mode::once);
      if (outcome != Outcome::done) return outcome == Outcome::leave;
    }
    return true;
  }

 private:
  enum class Outcome { done, interrupted, leave };

  Outcome handle(const std::string& line, InterruptScope::Mode mode) {
    if (line == "/exit" || line == "/quit") return Outcome::leave;
    if (line == "/help") {
      print_help();
    } else if (line.substr(0, line.find(' ')) == kImageCommand) {
      attach(path_in(line.substr(kImageCommand.size())));
    } else if (line == "/clear") {
      attached_.clear();
      partner_.clear();
    } else if (line.find_first_not_of(" \t\n") != std::string::npos) {
      const MixedText message{checked_utf8(line, "the message"), std::exchange(attached_, {})};
      if (!partner_.answer(message, InterruptScope(mode))) return Outcome::interrupted;
    }
    return Outcome::done;
  }

  void print_help() const {
    fmt::print(stderr,
               "Ctrl-C stops {}. End a line with \\ to write another. /clear starts afresh; /exit or Ctrl-D leaves.\n",
               partner_.work);
    if (partner_.format.takes_images()) std::fputs("/image FILE adds an image to the next message.\n", stderr);
  }

  // Throws if the file cannot be read, or the model does not see.
  void attach(const std::string& path) {
    if (path.empty()) fail(ErrorKind::invalid_argument, "/image needs a file, as in /image screenshot.png");
    const Message shown{.images = {{0, Image::open(path)}}};
    const int tokens = partner_.format.render({{shown}}).inserts.begin()->second.tokens;
    notice("{} goes with the next message, as {} tokens", path, tokens);
    attached_.push_back(shown.images.front());
  }

  const ChatPartner& partner_;
  std::vector<PlacedImage> attached_;  // for the next message
};

}  // namespace

bool hold_chat(const ChatPartner& partner, const MixedText& first) {
  ChatLoop loop(partner, first.images);
  if (!input_is_terminal()) return loop.talk_through_pipe(first.text);
  loop.talk_at_terminal(first.text);
  return true;
}

}  // namespace benthic
