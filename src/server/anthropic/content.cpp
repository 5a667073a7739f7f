#include "server/anthropic/content.h"

#include <fmt/core.h>

#include <initializer_list>
#include <optional>

#include "server/message_parts.h"

namespace benthic::anthropic {
namespace {

std::string_view type_of(const Field& block) { return block["type"].required().text(); }

Message with_headings(const Field& block, std::initializer_list<std::string_view> keys, const Message& body) {
  Message message;
  for (const std::string_view key : keys) append_part(message, {.text = block[key].text_or("")}, kBetweenBlocks);
  append_part(message, body, kBetweenBlocks);
  return message;
}

// Nothing for what the protocol allows and this server cannot read: a GIF, or a file in Anthropic's store.
std::optional<Image> read_image(const Field& source, ImageReader& images) {
  const std::string_view type = type_of(source);
  if (type == "url") return images.read_url(source["url"]);
  if (type == "file") return std::nullopt;
  if (type != "base64") source["type"].refuse("must be base64 or url");
  constexpr std::string_view kStartOfGif = "R0lGOD";
  if (source["data"].text().starts_with(kStartOfGif)) return std::nullopt;
  return images.read_base64(source["data"]);
}

}  // namespace

std::vector<Field> blocks_of(const Field& content) {
  if (content.is_text()) return {content};
  if (content && !content.is_array()) content.refuse("must be a string or a list of content blocks");
  return content.items();
}

bool has_type(const Field& block, std::string_view type) { return !block.is_text() && type_of(block) == type; }

Message read_block(const Field& block, Unreadable unreadable, ImageReader& images) {
  if (block.is_text()) return {.text = block.text()};
  const std::string_view type = type_of(block);
  if (type == "text") return {.text = block["text"].required().text()};
  if (type == "tool_reference") {
    return {.text = fmt::format("The tool {} is available.", block["tool_name"].required().text())};
  }
  if (type == "compaction") return {.text = block["content"].text_or("")};
  if (type == "tool_addition" || type == "tool_removal") {
    const Field tool = block["tool"].required();
    return {.text =
                fmt::format("The tool {} is {}available.", tool["definition"].otherwise(tool)["name"].text_or("set"),
                            type == "tool_removal" ? "no longer " : "")};
  }
  if (type == "search_result") {
    return with_headings(block, {"title", "source"}, read_content(block["content"], unreadable, images));
  }
  if (type == "document") {
    const Field source = block["source"].required();
    if (type_of(source) == "text") {
      return with_headings(block, {"title", "context"}, {.text = source["data"].required().text()});
    }
    if (type_of(source) == "content") {
      return with_headings(block, {"title", "context"}, read_content(source["content"], unreadable, images));
    }
  }
  if (type == "image" && images.model_sees()) {
    if (const std::optional<Image> image = read_image(block["source"].required(), images))
      return {.images = {{0, *image}}};
  }
  if (unreadable == Unreadable::refused) {
    block.refuse(fmt::format("is of the type '{:.40}' and cannot be read: {}", type, images.what_model_reads()));
  }
  return {.text = fmt::format("[{} left out: {}]", type, images.what_model_reads())};
}

Message read_content(const Field& content, Unreadable unreadable, ImageReader& images) {
  Message message;
  for (const Field& block : blocks_of(content))
    append_part(message, read_block(block, unreadable, images), kBetweenBlocks);
  return message;
}

}  // namespace benthic::anthropic
