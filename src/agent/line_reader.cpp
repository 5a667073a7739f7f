#include "agent/line_reader.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "text/text_file.h"

namespace benthic {
namespace {

constexpr size_t kChunkBytes = 65536;
constexpr uint64_t kLargestWideFile = 16 << 20;
constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

}  // namespace

LineReader::LineReader(ConfinedFile file, std::stop_token stop) : file_(std::move(file)), stop_(std::move(stop)) {
  refill();
  const std::string name = file_.path().string();
  // Without a mark, a short binary file can pass for UTF-16, unless its odd length gives it away.
  if (file_.size() % 2 == 0 && is_wide_text(buffer_)) {
    if (file_.size() > kLargestWideFile) {
      fail(ErrorKind::unsupported, "{} is in UTF-16 or UTF-32, and over {}; it can be read only as UTF-8", name,
           format_bytes(kLargestWideFile));
    }
    std::string whole = buffer_;
    while (whole.size() < file_.size() && refill()) whole += buffer_;
    buffer_ = decode_text_file(whole, name);
  }
  if (buffer_.find('\0') != std::string::npos) {
    fail(ErrorKind::unsupported, "{} is not a text file; it has {} bytes", name, file_.size());
  }
  if (buffer_.starts_with(kUtf8Mark)) offset_ = kUtf8Mark.size();
}

bool LineReader::next(std::string& line) {
  line.clear();
  if (offset_ == buffer_.size() && !refill()) return false;
  for (bool ended = false; !ended && (offset_ < buffer_.size() || refill());) {
    const size_t end = std::min(buffer_.find('\n', offset_), buffer_.size());
    line.append(buffer_, offset_, std::min(end - offset_, kLongestLine - line.size()));
    ended = end < buffer_.size();
    offset_ = ended ? end + 1 : end;
  }
  if (line.ends_with('\r')) line.pop_back();
  ++number_;
  return true;
}

bool LineReader::refill() {
  if (stop_.stop_requested()) fail(ErrorKind::cancelled, "the reading was cancelled");
  buffer_.resize(kChunkBytes);
  buffer_.resize(file_.read(buffer_));
  offset_ = 0;
  return !buffer_.empty();
}

}  // namespace benthic
