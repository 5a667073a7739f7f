#include "measure/logits_file.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "measure/output_path.h"

namespace benthic {
namespace {

constexpr std::array<char, 8> kMagic{'_', 'l', 'o', 'g', 'i', 't', 's', '_'};
constexpr float kRange = 16;
constexpr float kLargestCode = 65535;

struct Header {
  std::array<char, 8> magic;
  int32_t context;
  int32_t vocabulary_size;
  int32_t chunks;
};

// log p = scale * code + lowest
struct RowHeader {
  float scale;
  float lowest;
};

size_t codes_in_row(int vocabulary_size) { return round_up<size_t>(vocabulary_size, 2); }

uint64_t chunk_bytes(int context, int vocabulary_size) {
  const uint64_t row_bytes = sizeof(RowHeader) + codes_in_row(vocabulary_size) * sizeof(uint16_t);
  return context * sizeof(Token) + Chunks{.context = context}.scored() * row_bytes;
}

}  // namespace

uint64_t logits_file_bytes(int context, int vocabulary_size, int chunks) {
  return sizeof(Header) + chunks * chunk_bytes(context, vocabulary_size);
}

LogitsWriter::LogitsWriter(const std::filesystem::path& path, const Chunks& chunks, int vocabulary_size)
    : file_(path), codes_(codes_in_row(vocabulary_size)) {
  check_room(path, logits_file_bytes(chunks.context, vocabulary_size, chunks.count()));
  const Header header{kMagic, chunks.context, vocabulary_size, chunks.count()};
  file_.write(std::as_bytes(std::span(&header, 1)));
  file_.write(std::as_bytes(std::span(chunks.tokens)));
}

void LogitsWriter::write(std::span<const float> log_probabilities) {
  const auto [smallest, largest] = std::ranges::minmax(log_probabilities);
  const float lowest = std::max(smallest, largest - kRange);
  const RowHeader row{(largest - lowest) / kLargestCode, lowest};
  for (size_t token = 0; token < log_probabilities.size(); ++token) {
    const float above = log_probabilities[token] - lowest;
    codes_[token] = above > 0 ? static_cast<uint16_t>(std::lrint(std::min(above / row.scale, kLargestCode))) : 0;
  }
  file_.write(std::as_bytes(std::span(&row, 1)));
  file_.write(std::as_bytes(std::span(codes_)));
}

LogitsReader::LogitsReader(const std::filesystem::path& path) : file_(path) {
  Header header{};
  if (file_.size() >= sizeof(header)) file_.read(0, std::as_writable_bytes(std::span(&header, 1)));
  if (header.magic != kMagic) {
    fail(ErrorKind::malformed, "{} is not a logits file; write one with --save-all-logits", path.string());
  }
  if (header.context < kShortestChunk || header.vocabulary_size < 1 || header.chunks < 1) {
    fail(ErrorKind::malformed, "{} claims {} chunks of {} tokens and a vocabulary of {}; write it again", path.string(),
         header.chunks, header.context, header.vocabulary_size);
  }
  // Dividing cannot overflow, whatever the header says.
  const uint64_t whole_chunks = (file_.size() - sizeof(header)) / chunk_bytes(header.context, header.vocabulary_size);
  if (whole_chunks < static_cast<uint64_t>(header.chunks)) {
    fail(ErrorKind::malformed, "{} is cut short: it holds {} of its {} chunks; write it again", path.string(),
         whole_chunks, header.chunks);
  }

  vocabulary_size_ = header.vocabulary_size;
  codes_.resize(codes_in_row(vocabulary_size_));
  chunks_.context = header.context;
  chunks_.tokens.resize(static_cast<size_t>(header.context) * header.chunks);
  file_.read(sizeof(header), std::as_writable_bytes(std::span(chunks_.tokens)));
  offset_ = sizeof(header) + chunks_.tokens.size() * sizeof(Token);
  for (const Token token : chunks_.tokens) {
    if (token >= 0 && token < vocabulary_size_) continue;
    fail(ErrorKind::malformed, "{} holds token {}, outside its vocabulary of {}; write it again", path.string(), token,
         vocabulary_size_);
  }
}

void LogitsReader::read(std::span<float> log_probabilities) {
  RowHeader row{};
  file_.read(offset_, std::as_writable_bytes(std::span(&row, 1)));
  if (!std::isfinite(row.scale) || !std::isfinite(row.lowest)) {
    fail(ErrorKind::malformed, "{} is damaged at byte {}; write it again", path().string(), offset_);
  }
  file_.read(offset_ + sizeof(row), std::as_writable_bytes(std::span(codes_)));
  offset_ += sizeof(row) + codes_.size() * sizeof(uint16_t);
  for (size_t token = 0; token < log_probabilities.size(); ++token) {
    log_probabilities[token] = row.scale * static_cast<float>(codes_[token]) + row.lowest;
  }
}

}  // namespace benthic
