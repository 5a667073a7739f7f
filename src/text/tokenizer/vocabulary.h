#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/numbers.h"
#include "formats/metadata.h"

namespace benthic {

// The values are GGUF's.
enum class TokenType : uint8_t {
  normal = 1,
  unknown = 2,
  control = 3,
  user_defined = 4,  // added to the vocabulary and matched whole, but not special
  unused = 5,
  byte = 6,  // spelt <0xNN>
};

enum class TokenScheme {
  byte_level,     // text is split into words, and merging starts from bytes
  sentencepiece,  // merging starts from characters, or from the bytes of one that is not a token
};

// When SentencePiece puts a space before a stretch of text between added tokens.
enum class SpacePrefix { never, always, if_missing, first_if_missing };

// All that a tokenizer's files say, in the form that GGUF stores it.
struct Vocabulary {
  static constexpr size_t max_size = size_t{1} << 22;

  std::string origin = "the vocabulary";  // the file that errors name
  TokenScheme scheme = TokenScheme::byte_level;
  Value spellings = StringList();  // a string for each token; see spelling.h
  std::vector<TokenType> types;
  Value merges = StringList();  // "LEFT RIGHT", first to last
  std::vector<float> scores;    // for SentencePiece without merges: the token with the highest forms first

  std::string splitter = "gpt-2";  // for byte_level; see splitter.h
  bool ignore_merges = false;      // a word that is a token is taken whole, whatever the merges would give
  bool nfc = false;
  SpacePrefix space_prefix = SpacePrefix::never;
  std::vector<Token> strip_left;   // added tokens that swallow the white space before them
  std::vector<Token> strip_right;  // and after them

  bool add_bos = false;
  bool add_eos = false;  // to a text that is to be embedded; a prompt never gets one
  std::optional<Token> bos;
  std::optional<Token> eos;
  std::optional<Token> unknown;
  std::optional<Token> padding;
};

// What GGUF calls an id that has no token.
inline std::string unused_spelling(size_t token) { return "[PAD" + std::to_string(token) + "]"; }

Vocabulary vocabulary_from_folder(const std::filesystem::path& folder);
Vocabulary vocabulary_from_metadata(const Metadata& metadata);
void write_vocabulary(const Vocabulary& vocabulary, size_t embedding_rows, Metadata& metadata);

}  // namespace benthic
