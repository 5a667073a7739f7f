#include "cli/image_command.h"

#include "base/error.h"
#include "base/log.h"

namespace benthic {

std::optional<PlacedImage> read_image_command(const std::string& line, const ChatFormat& format) {
  if (line != "/image" && !line.starts_with("/image ")) return std::nullopt;
  std::string path = line.substr(std::string_view("/image").size());
  path.erase(path.find_last_not_of(' ') + 1).erase(0, path.find_first_not_of(' '));
  // A terminal puts quotes around a file that is dropped on it.
  if (path.size() > 1 && (path.front() == '\'' || path.front() == '"') && path.back() == path.front()) {
    path = path.substr(1, path.size() - 2);
  }
  if (path.empty()) fail(ErrorKind::invalid_argument, "/image needs a file, as in /image screenshot.png");
  const Message shown{.images = {{0, Image::open(path)}}};
  const int tokens = format.render({{shown}}).inserts.begin()->second.tokens;
  notice("{} goes with the next message, as {} tokens", path, tokens);
  return shown.images.front();
}

}  // namespace benthic
