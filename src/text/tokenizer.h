#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/numbers.h"

namespace benthic {

class Metadata;
struct Vocabulary;

struct ByteRange {
  size_t begin = 0;
  size_t end = 0;

  bool operator==(const ByteRange&) const = default;
};

struct EncodeOptions {
  // The parts of the text that came from a message, in order. No control token or marker is matched on any of their
  // bytes. They do not cut the text: where they hold no such token, the ids are the same as without them.
  std::span<const ByteRange> literal;
  // Starts with BOS if the vocabulary asks for one and the text does not already start with it.
  bool add_bos = false;
};

struct Encoding {
  std::vector<Token> tokens;
  // The byte of the text at which each token starts; never decreasing. Inside a character that NFC rewrote, it is
  // where that character starts.
  std::vector<size_t> offsets;
};

// Turns text into tokens and back. It is immutable: copies are cheap, and any thread may use one.
class Tokenizer {
 public:
  explicit Tokenizer(Vocabulary vocabulary);
  // Reads tokenizer.json, and tokenizer_config.json, special_tokens_map.json and config.json if they are there.
  static Tokenizer from_folder(const std::filesystem::path& folder);
  // Reads the tokenizer.ggml.* keys.
  static Tokenizer from_metadata(const Metadata& metadata);
  // Sets the tokenizer.ggml.* keys. Unused tokens fill the list up to `embedding_rows`, as llama.cpp requires.
  void write_metadata(Metadata& metadata, size_t embedding_rows = 0) const;

  // Bytes that are not UTF-8 become byte tokens. A byte that the vocabulary lacks is left out, with a notice.
  std::vector<Token> encode(std::string_view text, const EncodeOptions& options = {}) const;
  Encoding encode_with_offsets(std::string_view text, const EncodeOptions& options = {}) const;

  // The bytes that a token stands for, which may be part of a character; see Utf8Stream. A control token gives its
  // name. An unused token, or one past the end (models often have spare rows), gives nothing.
  std::string_view piece(Token token) const;
  // The inverse of encode(), as valid UTF-8: control tokens are spelt out, and a space that encode() put in front goes.
  std::string decode(std::span<const Token> tokens) const;

  size_t size() const;
  // The token whose piece is exactly `text`.
  std::optional<Token> find(std::string_view text) const;
  // True for special tokens such as <|im_end|>; false for markers such as </think>, which a reply shows as text.
  bool is_control(Token token) const;

  std::optional<Token> bos() const;
  std::optional<Token> eos() const;
  bool adds_bos() const;
  // SentencePiece puts a space before a text, so the first piece of a reply may start with one that is not meant.
  bool adds_space_prefix() const;

 private:
  class Implementation;
  std::shared_ptr<const Implementation> implementation_;
};

}  // namespace benthic
