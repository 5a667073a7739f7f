// A text, tokenizer.json, tokenizer_config.json, special_tokens_map.json and config.json.

#include "text/tokenizer.h"

#include <algorithm>
#include <optional>

#include "formats/metadata.h"
#include "fuzz/support/target.h"
#include "text/utf8.h"

namespace benthic::fuzz {
namespace {

void check_encoding(const Tokenizer& tokenizer, std::string_view text) {
  const Encoding encoding = tokenizer.encode_with_offsets(text, {.add_bos = true});
  require(encoding.offsets.size() == encoding.tokens.size() && std::ranges::is_sorted(encoding.offsets) &&
              (encoding.offsets.empty() || encoding.offsets.back() <= text.size()),
          "offsets rise within the text");
  for (const Token token : encoding.tokens) require(static_cast<size_t>(token) < tokenizer.size(), "tokens exist");
  require(is_valid_utf8(tokenizer.decode(encoding.tokens)), "decoded text is UTF-8");

  const ByteRange whole{0, text.size()};
  for (const Token token : tokenizer.encode(text, {.literal = {&whole, 1}})) {
    require(!tokenizer.is_control(token), "a message's text gives no control token");
  }
}

void check_conversion(const Tokenizer& tokenizer, std::string_view text) {
  Metadata metadata;
  tokenizer.write_metadata(metadata);
  std::vector<Token> tokens;
  require(succeeds([&] { tokens = Tokenizer::from_metadata(metadata).encode(text, {.add_bos = true}); }) &&
              tokens == tokenizer.encode(text, {.add_bos = true}),
          "GGUF's keys give the same tokens");
}

}  // namespace

void try_input(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input, 5);
  size_t part = 1;
  for (const char* name : {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "config.json"}) {
    const std::string_view bytes = parts[part++];
    write_scratch_file(name, bytes.empty() ? "{}" : bytes);
  }
  std::optional<Tokenizer> tokenizer;
  if (!succeeds([&] { tokenizer = Tokenizer::from_folder(scratch_folder()); })) return;
  // With the tokens' own pieces, the text meets whatever the fuzzer has put into the vocabulary.
  std::string text(parts[0]);
  for (size_t token = 0; token < std::min<size_t>(tokenizer->size(), 64); ++token) {
    text += tokenizer->piece(static_cast<Token>(token));
  }
  check_encoding(*tokenizer, text);
  check_conversion(*tokenizer, text);
}

}  // namespace benthic::fuzz
