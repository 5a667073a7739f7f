#include "text/tokenizer.h"

#include <atomic>
#include <bitset>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/merges.h"
#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/pieces.h"
#include "text/tokenizer/spelling.h"
#include "text/tokenizer/splitter.h"
#include "text/tokenizer/vocabulary.h"
#include "text/utf8.h"

namespace benthic {
namespace {

// NFC can triple a text, and offsets within a word have 32 bits.
constexpr size_t max_text_bytes = size_t{1} << 30;
// Finding added tokens and merges takes time in proportion. No published token comes near it.
constexpr size_t max_spelling_bytes = 4096;

Vocabulary checked(Vocabulary vocabulary) {
  const size_t size = vocabulary.spellings.texts().size();
  if (size == 0 || size > Vocabulary::max_size) {
    fail(ErrorKind::malformed, "{}: the vocabulary has {} tokens, but must have 1 to {}", vocabulary.origin, size,
         Vocabulary::max_size);
  }
  for (const std::string_view spelling : vocabulary.spellings.texts()) {
    if (spelling.size() <= max_spelling_bytes) continue;
    fail(ErrorKind::malformed, "{}: the token \"{}\" is longer than {} bytes; get the file again", vocabulary.origin,
         excerpt(spelling, 40), max_spelling_bytes);
  }
  const auto require_one_each = [&](size_t count, std::string_view what) {
    if (count == size) return;
    fail(ErrorKind::malformed, "{}: there are {} tokens but {} {}; get the file again", vocabulary.origin, size, count,
         what);
  };
  require_one_each(vocabulary.types.size(), "token types");
  if (!vocabulary.scores.empty()) require_one_each(vocabulary.scores.size(), "scores");
  for (const std::optional<Token>& token : {vocabulary.bos, vocabulary.eos, vocabulary.unknown, vocabulary.padding}) {
    BENTHIC_CHECK(!token || static_cast<size_t>(*token) < size);
  }
  vocabulary.add_bos = vocabulary.add_bos && vocabulary.bos;
  return vocabulary;
}

void check_input(std::string_view text, std::span<const ByteRange> literal) {
  if (text.size() > max_text_bytes) {
    fail(ErrorKind::invalid_argument, "the text is {}, but at most {} can be tokenized at once; split it",
         format_bytes(text.size()), format_bytes(max_text_bytes));
  }
  size_t previous_end = 0;
  for (const ByteRange& range : literal) {
    if (range.begin < previous_end || range.end < range.begin || range.end > text.size()) {
      fail(ErrorKind::invalid_argument, "the literal range {} to {} is out of order or outside the text's {} bytes",
           range.begin, range.end, text.size());
    }
    previous_end = range.end;
  }
}

// The bytes that come just before a space in some token.
std::bitset<256> bytes_before_spaces(const StringList& pieces) {
  std::bitset<256> bytes;
  for (const std::string_view piece : pieces) {
    for (size_t index = 1; index < piece.size(); ++index) {
      if (piece[index] == ' ') bytes.set(static_cast<uint8_t>(piece[index - 1]));
    }
  }
  return bytes;
}

}  // namespace

class Tokenizer::Implementation {
 public:
  explicit Implementation(Vocabulary source)
      : vocabulary(checked(std::move(source))),
        pieces(vocabulary),
        added(vocabulary, pieces.list()),
        merges_(vocabulary, pieces, added),
        merges_to_itself_(vocabulary.types.size()) {
    if (vocabulary.scheme == TokenScheme::byte_level) {
      splitter_.emplace(splitter_named(vocabulary.splitter, vocabulary.origin));
    } else {
      joins_a_space_ = bytes_before_spaces(pieces.list());
    }
  }

  Encoding encode(std::string_view text, const EncodeOptions& options) const {
    check_input(text, options.literal);
    Work work{{}, WordMerger(merges_)};
    const std::vector<AddedTokens::Match> matches = added.find_all(text, options.literal);
    const bool starts_with_bos = !matches.empty() && matches[0].range.begin == 0 && matches[0].token == vocabulary.bos;
    if (options.add_bos && vocabulary.add_bos && !starts_with_bos) work.emit(*vocabulary.bos, 0);

    size_t position = 0;
    for (const AddedTokens::Match& match : matches) {
      encode_stretch(text.substr(position, match.range.begin - position), position, work);
      work.emit(match.token, match.range.begin);
      position = match.range.end;
    }
    encode_stretch(text.substr(position), position, work);
    return std::move(work.out);
  }

  const Vocabulary vocabulary;
  const Pieces pieces;
  const AddedTokens added;

 private:
  struct Work {
    Encoding out;
    WordMerger merger;

    void emit(Token token, size_t offset) {
      out.tokens.push_back(token);
      out.offsets.push_back(offset);
    }
  };

  bool needs_space_prefix(std::string_view stretch, size_t offset) const {
    const bool missing = !stretch.starts_with(' ') && !stretch.starts_with(space_sign);
    return vocabulary.space_prefix == SpacePrefix::always ||
           (vocabulary.space_prefix == SpacePrefix::if_missing && missing) ||
           (vocabulary.space_prefix == SpacePrefix::first_if_missing && missing && offset == 0);
  }

  // A stretch lies between added tokens. Its bytes that are not UTF-8 stand alone.
  void encode_stretch(std::string_view stretch, size_t offset, Work& work) const {
    Normalization steps{.nfc = vocabulary.nfc,
                        .space_signs = vocabulary.scheme == TokenScheme::sentencepiece,
                        .space_prefix = needs_space_prefix(stretch, offset)};
    for (size_t position = 0; position < stretch.size(); ++position) {
      const size_t valid = valid_utf8_prefix(stretch.substr(position));
      if (valid > 0 || steps.space_prefix) {
        encode_normalized(NormalizedText(stretch.substr(position, valid), steps), offset + position, work);
      }
      steps.space_prefix = false;
      position += valid;
      if (position == stretch.size()) break;
      add_byte(stretch[position], offset + position, work);
      work.merger.finish(work.out);
    }
  }

  void encode_normalized(const NormalizedText& normalized, size_t offset, Work& work) const {
    const std::string_view text = normalized.text();
    const size_t first = work.out.tokens.size();
    if (splitter_) {
      splitter_->split(text, [&](std::string_view word) { encode_word(word, word.data() - text.data(), work); });
    } else {
      encode_unsplit(text, work);
    }
    for (size_t& place : std::span(work.out.offsets).subspan(first)) place = offset + normalized.original_offset(place);
  }

  // SentencePiece has no words, but cutting before the spaces that no token reaches across gives the same tokens.
  void encode_unsplit(std::string_view text, Work& work) const {
    size_t start = 0;
    for (size_t space = text.find(' ', 1); space != std::string_view::npos; space = text.find(' ', space + 1)) {
      if (joins_a_space_[static_cast<uint8_t>(text[space - 1])]) continue;
      encode_word(text.substr(start, space - start), start, work);
      start = space;
    }
    encode_word(text.substr(start), start, work);
  }

  void encode_word(std::string_view word, size_t offset, Work& work) const {
    const Token whole = pieces.find(word);
    if (whole != no_token && (vocabulary.ignore_merges || merges_to_itself_[whole].load(std::memory_order_relaxed))) {
      work.emit(whole, offset);
      return;
    }

    for (size_t position = 0; position < word.size();) {
      const size_t length = splitter_ ? 1 : first_character(word.substr(position)).length;
      const Token character = splitter_ ? no_token : pieces.find(word.substr(position, length));
      if (character != no_token) {
        work.merger.add(character, word.substr(position, length), offset + position);
      } else {
        for (size_t index = position; index < position + length; ++index) add_byte(word[index], offset + index, work);
      }
      position += length;
    }
    const size_t before = work.out.tokens.size();
    work.merger.finish(work.out);
    if (work.out.tokens.size() == before + 1 && work.out.tokens.back() == whole) {
      merges_to_itself_[whole].store(true, std::memory_order_relaxed);
    }
  }

  void add_byte(char byte, size_t offset, Work& work) const {
    const Token token = pieces.of_byte(byte);
    if (token != no_token) {
      work.merger.add(token, {&byte, 1}, offset);
    } else if (!reported_missing_byte_.exchange(true)) {
      notice("this model has no token for the byte 0x{:02X}; such bytes are left out", static_cast<uint8_t>(byte));
    }
  }

  const Merges merges_;
  std::optional<Splitter> splitter_;
  std::bitset<256> joins_a_space_;
  // Most words are one token. Once merging has shown that for a token, a look-up is enough.
  mutable std::vector<std::atomic<bool>> merges_to_itself_;
  mutable std::atomic<bool> reported_missing_byte_ = false;
};

Tokenizer::Tokenizer(Vocabulary vocabulary)
    : implementation_(std::make_shared<Implementation>(std::move(vocabulary))) {}

Tokenizer Tokenizer::from_folder(const std::filesystem::path& folder) {
  return Tokenizer(vocabulary_from_folder(folder));
}

Tokenizer Tokenizer::from_metadata(const Metadata& metadata) { return Tokenizer(vocabulary_from_metadata(metadata)); }

void Tokenizer::write_metadata(Metadata& metadata, size_t embedding_rows) const {
  write_vocabulary(implementation_->vocabulary, embedding_rows, metadata);
}

std::vector<Token> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  return implementation_->encode(text, options).tokens;
}

Encoding Tokenizer::encode_with_offsets(std::string_view text, const EncodeOptions& options) const {
  return implementation_->encode(text, options);
}

std::string_view Tokenizer::piece(Token token) const {
  return static_cast<size_t>(token) < size() ? implementation_->pieces.list()[token] : std::string_view();
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  std::string bytes;
  for (const Token token : tokens) bytes += piece(token);
  return repair_utf8(std::string_view(bytes).substr(adds_space_prefix() && bytes.starts_with(' ') ? 1 : 0));
}

size_t Tokenizer::size() const { return implementation_->vocabulary.types.size(); }

std::optional<Token> Tokenizer::find(std::string_view text) const {
  if (const std::optional<Token> token = implementation_->added.find(text)) return token;
  Token token = implementation_->pieces.find(text);
  if (token == no_token && text.size() == 1) token = implementation_->pieces.of_byte(text[0]);
  return token == no_token ? std::nullopt : std::optional(token);
}

bool Tokenizer::is_control(Token token) const {
  if (static_cast<size_t>(token) >= size()) return false;
  const TokenType type = implementation_->vocabulary.types[token];
  return type == TokenType::control || type == TokenType::unknown;
}

std::optional<Token> Tokenizer::bos() const { return implementation_->vocabulary.bos; }

std::optional<Token> Tokenizer::eos() const { return implementation_->vocabulary.eos; }

bool Tokenizer::adds_bos() const { return implementation_->vocabulary.add_bos; }

bool Tokenizer::adds_space_prefix() const { return implementation_->vocabulary.space_prefix != SpacePrefix::never; }

}  // namespace benthic
