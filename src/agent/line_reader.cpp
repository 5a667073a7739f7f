#include "agent/line_reader.h"

#include <algorithm>

#include "base/error.h"
#include "text/text_file.h"

namespace benthic {
namespace {

using namespace std::string_view_literals;

constexpr size_t kChunkBytes = 65536;
constexpr uint64_t kLargestWideFile = 16 << 20;
constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

bool is_wide(std::string_view start) {
  return start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF") || start.starts_with("\0\0\xFE\xFF"sv);
}

}  // namespace

LineReader::LineReader(ConfinedFile file, std::stop_token stop) : file_(std::move(file)), stop_(std::move(stop)) {
  refill();
  if (is_wide(buffer_) && file_.size() <= kLargestWideFile) {
    std::string whole = buffer_;
    while (whole.size() < file_.size() && refill()) whole += buffer_;
    buffer_ = decode_text_file(whole, file_.path().string());
  } else if (buffer_.find('\0') != std::string::npos) {
    fail(ErrorKind::unsupported, "{} is not a text file; it has {} bytes", file_.path().string(), file_.size());
  } else if (buffer_.starts_with(kUtf8Mark)) {
    offset_ = kUtf8Mark.size();
  }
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
