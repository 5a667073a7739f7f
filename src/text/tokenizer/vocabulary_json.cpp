// A vocabulary from the files of the tokenizers and transformers libraries. tokenizer.json describes a pipeline of
// steps; only the pipelines that benthic follows exactly are accepted.

#include <charconv>
#include <map>

#include "base/error.h"
#include "formats/side_files.h"
#include "text/tokenizer/json_file.h"
#include "text/tokenizer/spelling.h"
#include "text/tokenizer/splitter.h"
#include "text/tokenizer/vocabulary.h"

namespace benthic {
namespace {

using nlohmann::json;
using Steps = std::vector<const json*>;

// Null if there is no such member.
const json& member(const json& object, const char* name) {
  static const json missing;
  const auto found = object.find(name);
  return found == object.end() ? missing : *found;
}

// Empty unless it is a string.
std::string_view text_of(const json& value) {
  return value.is_string() ? std::string_view(value.get_ref<const std::string&>()) : std::string_view();
}

std::string_view type_of(const json& step) { return text_of(member(step, "type")); }

bool flag(const json& object, const char* name, bool fallback = false) {
  const json& value = member(object, name);
  return value.is_boolean() ? value.get<bool>() : fallback;
}

// A stage is null, one step, or a Sequence with steps under `list_name`.
Steps steps_of(const json& stage, const char* list_name) {
  if (stage.is_null()) return {};
  if (type_of(stage) != "Sequence") return {&stage};
  Steps steps;
  for (const json& child : member(stage, list_name)) {
    for (const json* step : steps_of(child, list_name)) steps.push_back(step);
  }
  return steps;
}

[[noreturn]] void refuse(const Vocabulary& vocabulary, std::string_view what, const json& value,
                         std::string_view remedy = "use another model") {
  fail(ErrorKind::unsupported, "{}: the {} {} is not supported; {}", vocabulary.origin, what,
       excerpt(value.dump(), 300), remedy);
}

void read_model(const json& model, Vocabulary& vocabulary) {
  const json& type = member(model, "type");
  if (!type.is_null() && type != "BPE") refuse(vocabulary, "tokenizer model", type, "use a model with BPE");
  if (!member(model, "vocab").is_object() || !member(model, "merges").is_array()) {
    fail(ErrorKind::malformed, "{}: model.vocab or model.merges is missing; get the file again", vocabulary.origin);
  }
  for (const char* name : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    const json& value = member(model, name);
    const bool is_off = value.is_null() || value == 0 || (value.is_string() && text_of(value).empty());
    if (!is_off) refuse(vocabulary, name, value);
  }
  vocabulary.ignore_merges = flag(model, "ignore_merges");
}

// Returns whether spaces become SentencePiece's sign.
bool read_normalizers(const json& stage, Vocabulary& vocabulary) {
  const bool sentencepiece = vocabulary.scheme == TokenScheme::sentencepiece;
  bool space_signs = false;
  for (const json* step : steps_of(stage, "normalizers")) {
    if (type_of(*step) == "NFC") {
      vocabulary.nfc = true;
    } else if (sentencepiece && type_of(*step) == "Prepend" && text_of(member(*step, "prepend")) == space_sign) {
      vocabulary.space_prefix = SpacePrefix::always;
    } else if (sentencepiece && type_of(*step) == "Replace" && member(member(*step, "pattern"), "String") == " " &&
               text_of(member(*step, "content")) == space_sign) {
      space_signs = true;
    } else {
      refuse(vocabulary, "normaliser", *step);
    }
  }
  return space_signs;
}

const SplitterKind* recognise_byte_level(const Steps& steps) {
  const json& last = *steps.back();
  if (flag(last, "add_prefix_space") || steps.size() > 2) return nullptr;
  const json& first = *steps.front();
  if (flag(last, "use_regex", true)) {
    if (steps.size() == 1) return &splitter_named("gpt-2", {});
    return type_of(first) == "Digits" && flag(first, "individual_digits") ? &splitter_named("smollm", {}) : nullptr;
  }
  // Every known pattern covers the whole text, so keeping only its matches is the same as isolating them.
  const std::string_view keeps_matches = flag(first, "invert") ? "Removed" : "Isolated";
  if (type_of(first) != "Split" || text_of(member(first, "behavior")) != keeps_matches) return nullptr;
  return find_splitter_by_pattern(text_of(member(member(first, "pattern"), "Regex")));
}

bool recognise_sentencepiece(const Steps& steps, bool space_signs, Vocabulary& vocabulary) {
  if (steps.size() != 1) return steps.empty() && space_signs;
  const json& step = *steps[0];
  // Gemma splits at spaces after its normaliser has replaced them all.
  if (type_of(step) == "Split") {
    return space_signs && member(member(step, "pattern"), "String") == " " && !flag(step, "invert");
  }
  if (type_of(step) != "Metaspace" || text_of(member(step, "replacement")) != space_sign || flag(step, "split", true)) {
    return false;
  }
  const std::string_view scheme = text_of(member(step, "prepend_scheme"));
  if (vocabulary.space_prefix == SpacePrefix::never && scheme != "never" && flag(step, "add_prefix_space", true)) {
    vocabulary.space_prefix = scheme == "first" ? SpacePrefix::first_if_missing : SpacePrefix::if_missing;
  }
  return true;
}

void read_pipeline(const json& root, Vocabulary& vocabulary) {
  const json& stage = member(root, "pre_tokenizer");
  const Steps steps = steps_of(stage, "pretokenizers");
  const bool byte_level = !steps.empty() && type_of(*steps.back()) == "ByteLevel";
  vocabulary.scheme = byte_level ? TokenScheme::byte_level : TokenScheme::sentencepiece;
  const bool space_signs = read_normalizers(member(root, "normalizer"), vocabulary);

  if (byte_level) {
    const SplitterKind* kind = recognise_byte_level(steps);
    if (kind == nullptr) refuse(vocabulary, "splitter", stage, "use a model with " + known_splitters());
    vocabulary.splitter = kind->name;
    return;
  }
  if (!recognise_sentencepiece(steps, space_signs, vocabulary)) refuse(vocabulary, "splitter", stage);
  if (!flag(member(root, "model"), "byte_fallback")) refuse(vocabulary, "setting", {{"byte_fallback", false}});
  if (vocabulary.ignore_merges) refuse(vocabulary, "SentencePiece setting", {{"ignore_merges", true}});
}

Token checked_id(uint64_t id, const Vocabulary& vocabulary) {
  if (id >= Vocabulary::max_size) {
    fail(ErrorKind::malformed, "{}: a token's id is missing or not below {}; get the file again", vocabulary.origin,
         Vocabulary::max_size);
  }
  return static_cast<Token>(id);
}

// tokenizer_config.json may list tokens that were added after tokenizer.json was written.
std::map<Token, const json*> added_tokens(const json& root, const json& config, const Vocabulary& vocabulary) {
  std::map<Token, const json*> added;
  for (const json& entry : member(root, "added_tokens")) {
    const json& id = member(entry, "id");
    added.emplace(checked_id(id.is_number_unsigned() ? id.get<uint64_t>() : UINT64_MAX, vocabulary), &entry);
  }
  for (const auto& [name, entry] : member(config, "added_tokens_decoder").items()) {
    uint64_t id = UINT64_MAX;
    std::from_chars(name.data(), name.data() + name.size(), id);
    added.emplace(checked_id(id, vocabulary), &entry);
  }
  return added;
}

// Makers often leave tokens such as <|fim_prefix|> unmarked, and GGUF files count them as control tokens.
TokenType added_type(const json& entry) {
  const std::string_view content = text_of(member(entry, "content"));
  const bool barred = (content.starts_with("<|") && content.ends_with("|>")) ||
                      (content.starts_with("<\uFF5C") && content.ends_with("\uFF5C>"));
  return flag(entry, "special") || barred ? TokenType::control : TokenType::user_defined;
}

void read_tokens(const TokenizerJson& file, const json& config, Vocabulary& vocabulary) {
  std::vector<std::string_view> spellings;
  const auto define = [&](Token token, std::string_view spelling, TokenType type) {
    if (token >= std::ssize(spellings)) {
      spellings.resize(token + 1);
      vocabulary.types.resize(token + 1, TokenType::unused);
    }
    spellings[token] = spelling;
    vocabulary.types[token] = type;
  };
  const bool sentencepiece = vocabulary.scheme == TokenScheme::sentencepiece;
  for (size_t index = 0; index < file.ids.size(); ++index) {
    const bool is_byte = sentencepiece && parse_byte_token(file.spellings[index]);
    const Token token = checked_id(file.ids[index], vocabulary);
    const bool is_taken = token < std::ssize(spellings) && vocabulary.types[token] != TokenType::unused;
    if (is_taken && spellings[token] != file.spellings[index]) {
      fail(ErrorKind::malformed, "{}: two tokens of model.vocab have the id {}; get the file again", vocabulary.origin,
           token);
    }
    define(token, file.spellings[index], is_byte ? TokenType::byte : TokenType::normal);
  }
  for (const auto& [token, entry] : added_tokens(file.root, config, vocabulary)) {
    if (flag(*entry, "single_word")) refuse(vocabulary, "single_word token", member(*entry, "content"));
    define(token, text_of(member(*entry, "content")), added_type(*entry));
    if (flag(*entry, "lstrip")) vocabulary.strip_left.push_back(token);
    if (flag(*entry, "rstrip")) vocabulary.strip_right.push_back(token);
  }

  StringList list;
  for (size_t token = 0; token < spellings.size(); ++token) {
    const TokenType type = vocabulary.types[token];
    std::string spelling = type == TokenType::unused ? unused_spelling(token) : std::string();
    if (type == TokenType::user_defined) {
      append_piece(spelling, spellings[token], vocabulary.scheme, type);  // GGUF has real spaces in these
    } else {
      spelling += spellings[token];
    }
    list.push_back(spelling);
  }
  vocabulary.spellings = std::move(list);
}

// `name` is a string, or an object with a "content".
std::optional<Token> token_named(const json& name, const Vocabulary& vocabulary) {
  const std::string_view content = text_of(name.is_object() ? member(name, "content") : name);
  const StringList& spellings = vocabulary.spellings.texts();
  for (size_t token = spellings.size(); !content.empty() && token-- > 0;) {
    if (spellings[token] == content) return static_cast<Token>(token);
  }
  return std::nullopt;
}

json read_if_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored) ? read_tokenizer_json(path).root : json();
}

void read_special_tokens(const std::filesystem::path& folder, const json& config, Vocabulary& vocabulary) {
  const json map = read_if_present(folder / "special_tokens_map.json");
  // Python may have written NaN or Infinity into this one.
  const Metadata model_config = read_side_json(folder / "config.json");
  const auto find = [&](const std::string& role) -> std::optional<Token> {
    for (const json* file : {&config, &map}) {
      if (const std::optional<Token> token = token_named(member(*file, role.c_str()), vocabulary)) return token;
    }
    if (config.contains(role)) return std::nullopt;
    if (!model_config.contains(role + "_id")) return std::nullopt;
    const std::vector<int64_t> ids = model_config.integers(role + "_id");
    if (ids.empty() || ids.front() < 0 || ids.front() >= std::ssize(vocabulary.types)) return std::nullopt;
    return static_cast<Token>(ids.front());
  };
  vocabulary.bos = find("bos_token");
  vocabulary.eos = find("eos_token");
  vocabulary.unknown = find("unk_token");
  vocabulary.padding = find("pad_token");
}

void read_post_processor(const json& stage, Vocabulary& vocabulary) {
  constexpr size_t most_steps = 16;  // each searches the vocabulary
  const Steps steps = steps_of(stage, "processors");
  if (steps.size() > most_steps) refuse(vocabulary, "number of post-processors", steps.size());
  for (const json* step : steps) {
    const json& items = member(*step, "single");
    if (type_of(*step) != "TemplateProcessing" || !items.is_array() || items.empty()) continue;
    const auto token_in = [&](const json& item) {
      return token_named(member(member(item, "SpecialToken"), "id"), vocabulary);
    };
    if (const std::optional<Token> first = token_in(items.front())) {
      vocabulary.bos = first;
      vocabulary.add_bos = true;
    }
    // Qwen3-Embedding ends a text with another token than the EOS of its tokenizer_config.json.
    if (const std::optional<Token> last = token_in(items.back())) {
      vocabulary.eos = last;
      vocabulary.add_eos = true;
    }
  }
}

}  // namespace

Vocabulary vocabulary_from_folder(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "tokenizer.json";
  if (std::error_code problem; !std::filesystem::exists(path, problem) && !problem) {
    fail(ErrorKind::not_found, "{} has no tokenizer.json; add the model's own, which transformers can save",
         folder.string());
  }
  TokenizerJson file = read_tokenizer_json(path);
  const json config = read_if_present(folder / "tokenizer_config.json");

  Vocabulary vocabulary;
  vocabulary.origin = path.string();
  read_model(member(file.root, "model"), vocabulary);
  read_pipeline(file.root, vocabulary);
  read_tokens(file, config, vocabulary);
  vocabulary.merges = std::move(file.merges);
  read_special_tokens(folder, config, vocabulary);
  read_post_processor(member(file.root, "post_processor"), vocabulary);
  vocabulary.add_bos = flag(config, "add_bos_token", vocabulary.add_bos);
  return vocabulary;
}

}  // namespace benthic
