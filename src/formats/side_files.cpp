#include "formats/side_files.h"

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"

namespace benthic {

std::string read_side_file(const std::filesystem::path& path) {
  constexpr uint64_t kLargest = 64 << 20;
  const InputFile file(path);
  if (file.size() > kLargest) {
    fail(ErrorKind::malformed, "{} is larger than {}, which no such file is; fetch it again", path.string(),
         format_bytes(kLargest));
  }
  std::string bytes(file.size(), '\0');
  file.read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

Metadata read_side_json(const std::filesystem::path& path) {
  if (std::error_code problem; !std::filesystem::exists(path, problem) && !problem) return Metadata(path.string());
  return metadata_from_json(read_side_file(path), path.string());
}

}  // namespace benthic
