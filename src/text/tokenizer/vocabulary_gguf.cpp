// A vocabulary in GGUF metadata, both ways. Keys under "benthic." hold what llama.cpp's keys cannot, and are written
// only when the ids depend on them.

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "text/tokenizer/splitter.h"
#include "text/tokenizer/vocabulary.h"

namespace benthic {
namespace {

namespace key {
constexpr std::string_view model = "tokenizer.ggml.model";
constexpr std::string_view splitter = "tokenizer.ggml.pre";
constexpr std::string_view tokens = "tokenizer.ggml.tokens";
constexpr std::string_view types = "tokenizer.ggml.token_type";
constexpr std::string_view merges = "tokenizer.ggml.merges";
constexpr std::string_view scores = "tokenizer.ggml.scores";
constexpr std::string_view add_bos = "tokenizer.ggml.add_bos_token";
constexpr std::string_view add_eos = "tokenizer.ggml.add_eos_token";
constexpr std::string_view add_space_prefix = "tokenizer.ggml.add_space_prefix";
constexpr std::string_view prepend_scheme = "tokenizer.ggml.metaspace.prepend_scheme";
constexpr std::string_view nfc = "tokenizer.ggml.normalizer.nfc";
constexpr std::string_view sentencepiece_merges = "benthic.tokenizer.merges";
constexpr std::string_view ignore_merges = "benthic.tokenizer.ignore_merges";
constexpr std::string_view strip_left = "benthic.tokenizer.strip_left";
constexpr std::string_view strip_right = "benthic.tokenizer.strip_right";
}  // namespace key

constexpr std::pair<std::string_view, std::optional<Token> Vocabulary::*> special_tokens[] = {
    {"tokenizer.ggml.bos_token_id", &Vocabulary::bos},
    {"tokenizer.ggml.eos_token_id", &Vocabulary::eos},
    {"tokenizer.ggml.unknown_token_id", &Vocabulary::unknown},
    {"tokenizer.ggml.padding_token_id", &Vocabulary::padding},
};

Value strings_at(const Metadata& metadata, std::string_view name) {
  metadata.texts(name);  // throws unless they are strings
  return metadata.at(name);
}

std::vector<Token> tokens_at(const Metadata& metadata, std::string_view name) {
  if (!metadata.contains(name)) return {};
  const std::vector<int64_t> tokens = metadata.integers(name);
  return {tokens.begin(), tokens.end()};
}

std::vector<TokenType> read_types(const Metadata& metadata, size_t size) {
  if (!metadata.contains(key::types)) return std::vector<TokenType>(size, TokenType::normal);
  std::vector<TokenType> types;
  for (const int64_t type : metadata.integers(key::types)) {
    if (type < 0 || type > static_cast<int64_t>(TokenType::byte)) {
      fail(ErrorKind::malformed, "{}: {} holds the unknown type {}; get the file again", metadata.origin(), key::types,
           type);
    }
    types.push_back(type == 0 ? TokenType::unused : static_cast<TokenType>(type));
  }
  return types;
}

void read_special_tokens(const Metadata& metadata, Vocabulary& vocabulary) {
  const auto size = static_cast<int64_t>(vocabulary.spellings.size());
  for (const auto& [name, member] : special_tokens) {
    if (!metadata.contains(name)) continue;
    const int64_t token = metadata.integer(name);
    // Converters write -1, with or without a sign, for "none".
    if (token == -1 || token == UINT32_MAX) {
      (vocabulary.*member).reset();
    } else {
      vocabulary.*member = static_cast<Token>(metadata.integer_between(name, 0, size - 1));
    }
  }
}

void read_byte_level(const Metadata& metadata, Vocabulary& vocabulary) {
  if (!metadata.contains(key::splitter)) {
    fail(ErrorKind::unsupported, "{}: {} is missing, so the splitter is unknown; use a newer conversion of the model",
         metadata.origin(), key::splitter);
  }
  const SplitterKind& kind = splitter_named(metadata.text(key::splitter), metadata.origin());
  vocabulary.splitter = kind.name;
  vocabulary.ignore_merges = metadata.flag(key::ignore_merges, kind.ignore_merges);
  vocabulary.nfc = kind.nfc;
  vocabulary.add_bos = kind.add_bos;
  vocabulary.merges = strings_at(metadata, key::merges);
}

void read_sentencepiece(const Metadata& metadata, Vocabulary& vocabulary) {
  vocabulary.scheme = TokenScheme::sentencepiece;
  vocabulary.add_bos = true;
  if (metadata.contains(key::sentencepiece_merges)) {
    vocabulary.merges = strings_at(metadata, key::sentencepiece_merges);
  } else {
    const std::vector<double> scores = metadata.numbers(key::scores);
    vocabulary.scores.assign(scores.begin(), scores.end());
  }

  // SentencePiece's usual ids, for files that name none.
  const auto if_control = [&](Token token) {
    const bool control = token < std::ssize(vocabulary.types) && vocabulary.types[token] == TokenType::control;
    return control ? std::optional(token) : std::nullopt;
  };
  vocabulary.bos = if_control(1);
  vocabulary.eos = if_control(2);

  if (!metadata.flag(key::add_space_prefix, true)) return;
  const std::string scheme = metadata.text(key::prepend_scheme, "");
  vocabulary.space_prefix = scheme == "first"    ? SpacePrefix::first_if_missing
                            : scheme == "always" ? SpacePrefix::if_missing
                                                 : SpacePrefix::always;
}

// llama.cpp merges by score, so a token scores by the first merge that gives it.
std::vector<float> scores_from_merges(const Vocabulary& vocabulary) {
  const StringList& spellings = vocabulary.spellings.texts();
  const StringList& merges = vocabulary.merges.texts();
  std::unordered_map<std::string_view, size_t> tokens(spellings.size());
  for (size_t token = 0; token < spellings.size(); ++token) tokens.emplace(spellings[token], token);

  std::vector<float> scores(spellings.size(), -static_cast<float>(merges.size()));
  for (size_t rank = 0; rank < merges.size(); ++rank) {
    std::string joined(merges[rank]);
    joined.erase(joined.find(' ', 1), 1);
    const auto found = tokens.find(joined);
    if (found != tokens.end()) scores[found->second] = std::max(scores[found->second], -static_cast<float>(rank));
  }
  return scores;
}

void write_tokens(const Vocabulary& vocabulary, size_t size, Metadata& metadata) {
  StringList spellings = vocabulary.spellings.texts();
  while (spellings.size() < size) spellings.push_back(unused_spelling(spellings.size()));
  metadata.set(key::tokens, std::move(spellings));

  std::vector<int32_t> types;
  for (const TokenType type : vocabulary.types) types.push_back(static_cast<int32_t>(type));
  types.resize(size, static_cast<int32_t>(TokenType::unused));
  metadata.set(key::types, types);
}

void write_byte_level(const Vocabulary& vocabulary, Metadata& metadata) {
  const SplitterKind& kind = splitter_named(vocabulary.splitter, vocabulary.origin);
  metadata.set(key::model, "gpt2");
  metadata.set(key::splitter, kind.name);
  metadata.set(key::merges, vocabulary.merges);
  if (vocabulary.ignore_merges != kind.ignore_merges) metadata.set(key::ignore_merges, vocabulary.ignore_merges);
  if (vocabulary.nfc || kind.nfc) metadata.set(key::nfc, vocabulary.nfc);
}

void write_sentencepiece(const Vocabulary& vocabulary, size_t size, Metadata& metadata) {
  metadata.set(key::model, "llama");
  metadata.set(key::splitter, "default");
  std::vector<float> scores = vocabulary.scores.empty() ? scores_from_merges(vocabulary) : vocabulary.scores;
  scores.resize(size);
  metadata.set(key::scores, scores);
  // Scores cannot rank two merges that give the same token, nor say that no merge gives one.
  if (vocabulary.scores.empty()) metadata.set(key::sentencepiece_merges, vocabulary.merges);
  if (vocabulary.nfc) metadata.set(key::nfc, true);

  metadata.set(key::add_space_prefix, vocabulary.space_prefix != SpacePrefix::never);
  if (vocabulary.space_prefix == SpacePrefix::first_if_missing) metadata.set(key::prepend_scheme, "first");
  if (vocabulary.space_prefix == SpacePrefix::if_missing) metadata.set(key::prepend_scheme, "always");
}

}  // namespace

Vocabulary vocabulary_from_metadata(const Metadata& metadata) {
  if (!metadata.contains(key::model)) {
    fail(ErrorKind::unsupported, "{} holds no tokenizer ({} is missing); convert the model with its tokenizer",
         metadata.origin(), key::model);
  }
  const std::string model = metadata.text(key::model);
  if (model != "gpt2" && model != "llama") {
    fail(ErrorKind::unsupported, "{}: the tokenizer \"{}\" ({}) is not supported; use a model with gpt2 or llama",
         metadata.origin(), excerpt(model), key::model);
  }
  for (const std::string_view name : {"tokenizer.ggml.normalizer.lowercase", "tokenizer.ggml.normalizer.strip_accents",
                                      "tokenizer.ggml.remove_extra_whitespaces"}) {
    if (!metadata.flag(name, false)) continue;
    fail(ErrorKind::unsupported, "{}: the normaliser {} is not supported; use another model", metadata.origin(), name);
  }

  Vocabulary vocabulary;
  vocabulary.origin = metadata.origin();
  vocabulary.spellings = strings_at(metadata, key::tokens);
  vocabulary.types = read_types(metadata, vocabulary.spellings.size());
  if (model == "gpt2") {
    read_byte_level(metadata, vocabulary);
  } else {
    read_sentencepiece(metadata, vocabulary);
  }
  read_special_tokens(metadata, vocabulary);
  vocabulary.add_bos = metadata.flag(key::add_bos, vocabulary.add_bos);
  vocabulary.add_eos = metadata.flag(key::add_eos, false);
  vocabulary.nfc = metadata.flag(key::nfc, vocabulary.nfc);
  vocabulary.strip_left = tokens_at(metadata, key::strip_left);
  vocabulary.strip_right = tokens_at(metadata, key::strip_right);
  return vocabulary;
}

void write_vocabulary(const Vocabulary& vocabulary, size_t embedding_rows, Metadata& metadata) {
  const size_t size = std::max(embedding_rows, vocabulary.types.size());
  write_tokens(vocabulary, size, metadata);
  if (vocabulary.scheme == TokenScheme::byte_level) {
    write_byte_level(vocabulary, metadata);
  } else {
    write_sentencepiece(vocabulary, size, metadata);
  }
  for (const auto& [name, member] : special_tokens) {
    if (const std::optional<Token> token = vocabulary.*member) metadata.set(name, static_cast<uint32_t>(*token));
  }
  metadata.set(key::add_bos, vocabulary.add_bos);
  if (vocabulary.add_eos) metadata.set(key::add_eos, true);
  if (!vocabulary.strip_left.empty()) metadata.set(key::strip_left, vocabulary.strip_left);
  if (!vocabulary.strip_right.empty()) metadata.set(key::strip_right, vocabulary.strip_right);
}

}  // namespace benthic
