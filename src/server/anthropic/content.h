#pragma once

#include <string_view>
#include <vector>

#include "chat/message.h"
#include "server/image_reader.h"
#include "server/json.h"

// Content blocks as text and images.
namespace benthic::anthropic {

constexpr std::string_view kBetweenBlocks = "\n\n";

// What becomes of a block that the model cannot read. A damaged image is refused either way.
enum class Unreadable { refused, noted };

// Content is a string or a list of blocks. The string counts as one block.
std::vector<Field> blocks_of(const Field& content);
bool has_type(const Field& block, std::string_view type);

// These set only a message's text and images.
Message read_block(const Field& block, Unreadable unreadable, ImageReader& images);
Message read_content(const Field& content, Unreadable unreadable, ImageReader& images);

}  // namespace benthic::anthropic
