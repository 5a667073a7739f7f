#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "chat/chat_formats.h"
#include "cli/command_line.h"
#include "package/package.h"

namespace benthic {

// Declares the flags for the system prompt, the template and its arguments.
class ChatFlags {
 public:
  explicit ChatFlags(CommandLine& line);
  ChatFlags(const ChatFlags&) = delete;
  ChatFlags& operator=(const ChatFlags&) = delete;

  bool any_given() const;
  // A conversation before its first question.
  const Conversation& opening() const { return opening_; }
  // The text of --chat-template-file, or empty.
  const std::string& template_source() const { return template_source_; }
  // None if neither the model nor a flag has a template.
  std::optional<ChatFormats> formats_for(const Package& package) const;

 private:
  Conversation opening_;
  std::string template_path_;
  std::string template_source_;
};

// Returns `text`, or throws, naming `what`, if it is not UTF-8.
const std::string& checked_utf8(const std::string& text, std::string_view what);

}  // namespace benthic
