#include "chat/image_prompt.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "text/tokenizer.h"

namespace benthic {
namespace {

constexpr std::string_view kImageToken = "<|image_pad|>";
constexpr std::array<std::string_view, 3> kPlaceholder{"<|vision_start|>", kImageToken, "<|vision_end|>"};

Insert insert_of(const Image& image, const ImageSizing& sizing) {
  const PixelSize size = sizing.fit(image.size());
  const int columns = size.width / sizing.token_pixels;
  return {.tokens = columns * (size.height / sizing.token_pixels),
          .columns = columns,
          .content = image.digest(),
          .pixels = [image, size] { return image.decode(size).rgb; }};
}

}  // namespace

bool has_image_tokens(const Tokenizer& tokenizer) {
  return std::ranges::all_of(kPlaceholder, [&](std::string_view piece) { return tokenizer.find(piece).has_value(); });
}

jinja::MarkedText text_with_placeholders(const Message& message) {
  const std::string_view text = message.text;
  jinja::MarkedText result;
  size_t done = 0;
  for (const PlacedImage& placed : message.images) {
    const size_t offset = std::clamp(placed.offset, done, text.size());
    result.append(text.substr(done, offset - done), true);
    for (const std::string_view piece : kPlaceholder) result.append(piece);
    done = offset;
  }
  result.append(text.substr(done), true);
  return result;
}

void insert_images(const Conversation& conversation, const Tokenizer& tokenizer,
                   const std::optional<ImageSizing>& sizing, Prompt& prompt) {
  std::vector<Image> images;
  for (const Message& message : conversation.messages) {
    for (const PlacedImage& placed : message.images) images.push_back(placed.image);
  }
  if (images.empty()) return;
  if (!sizing) {
    fail(ErrorKind::invalid_argument,
         "the conversation has an image, but this model reads only text{}; "
         "leave the image out, or choose a model that sees",
         has_image_tokens(tokenizer) ? " unless --mmproj gives it a vision encoder" : "");
  }
  const Token image_token = tokenizer.find(kImageToken).value();
  if (const auto shown = std::ranges::count(prompt.tokens, image_token); shown != std::ssize(images)) {
    fail(ErrorKind::invalid_argument,
         "the chat template shows {} images, but the conversation has {}; use the model's own", shown, images.size());
  }

  auto image = images.begin();
  for (const Token token : std::exchange(prompt.tokens, {})) {
    int count = 1;
    if (token == image_token) {
      count = prompt.inserts.emplace(prompt.tokens.size(), insert_of(*image++, *sizing)).first->second.tokens;
    }
    prompt.tokens.insert(prompt.tokens.end(), count, token);
  }
}

}  // namespace benthic
