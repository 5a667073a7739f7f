#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "base/file.h"
#include "base/numbers.h"

// llama-perplexity's file of log-probabilities. It keeps 16 bits of each, so it is lossy.

namespace benthic {

// A text, cut into pieces that are scored apart from each other.
struct Chunks {
  int context = 0;            // tokens in each
  std::vector<Token> tokens;  // of all, with no BOS put in

  int count() const { return static_cast<int>(tokens.size() / context); }
  std::span<const Token> operator[](int index) const {
    return std::span(tokens).subspan(static_cast<size_t>(index) * context, context);
  }
  // The first half of a chunk is only context. Each later token but the last predicts the next one.
  int first_scored() const { return context / 2; }
  int scored() const { return context - 1 - first_scored(); }
};

// The shortest chunk that has a token to score.
inline constexpr int kShortestChunk = 3;

uint64_t logits_file_bytes(int context, int vocabulary_size, int chunks);

class LogitsWriter {
 public:
  // Throws if the disk has no room for the whole file.
  LogitsWriter(const std::filesystem::path& path, const Chunks& chunks, int vocabulary_size);

  // The next row.
  void write(std::span<const float> log_probabilities);
  // Until then the file does not exist.
  void commit() { file_.commit(); }

 private:
  AtomicFile file_;
  std::vector<uint16_t> codes_;
};

class LogitsReader {
 public:
  // Checks the header, the size and the tokens.
  explicit LogitsReader(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return file_.path(); }
  const Chunks& chunks() const { return chunks_; }
  int vocabulary_size() const { return vocabulary_size_; }
  // The next row. Values more than 16 below the largest come back as exactly 16 below it.
  void read(std::span<float> log_probabilities);

 private:
  InputFile file_;
  Chunks chunks_;
  int vocabulary_size_ = 0;
  uint64_t offset_ = 0;
  std::vector<uint16_t> codes_;
};

}  // namespace benthic
