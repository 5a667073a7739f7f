#pragma once

#include <optional>
#include <string>

#include "chat/chat_format.h"

// /image, in the chats of `run` and `agent`.
namespace benthic {

inline constexpr const char* kImageHelp = "/image FILE adds an image to the next message.\n";

// None if the line is something else. Throws if the file cannot be read, or the model does not see.
std::optional<PlacedImage> read_image_command(const std::string& line, const ChatFormat& format);

}  // namespace benthic
