#pragma once

#include <ctime>
#include <optional>
#include <string>
#include <vector>

#include "images/image.h"

// The one model of a conversation. Every string in it reaches the model as plain text, never as a control token.
namespace benthic {

enum class Role { system, user, assistant, tool };

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;  // a JSON object, as the model wrote it; history may hold a broken one
};

struct PlacedImage {
  size_t offset = 0;  // how many bytes of the message's text come before it
  Image image;
};

struct Message {
  Role role = Role::user;
  std::string text;

  // From the assistant.
  std::string reasoning;
  std::vector<ToolCall> tool_calls;

  // From a tool: the call that `text` answers.
  std::string tool_call_id;
  std::string tool_name;

  std::vector<PlacedImage> images;  // in order

  // After the text so far.
  void add_image(Image image) { images.push_back({text.size(), std::move(image)}); }
};

struct Tool {
  std::string name;
  std::string description;
  std::string parameters;  // a JSON Schema; empty for none
  bool strict = false;     // a keyword that decoding cannot enforce is refused, instead of being relaxed
};

struct Conversation {
  std::vector<Message> messages;
  std::vector<Tool> tools;
  std::optional<bool> thinking;    // by default, as the template prefers
  std::string template_arguments;  // a JSON object of further variables, or empty
  // What templates print as today's date. It is fixed, so that a conversation keeps its prefix past midnight.
  std::time_t date = std::time(nullptr);
};

}  // namespace benthic
