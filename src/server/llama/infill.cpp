#include "server/llama/infill.h"

#include <algorithm>
#include <initializer_list>

#include "base/error.h"

namespace benthic::llama {
namespace {

using Names = std::initializer_list<std::string_view>;

std::optional<Token> find_marker(const Tokenizer& tokenizer, const Metadata& metadata, Names keys, Names spellings) {
  for (const std::string_view name : keys) {
    const std::string key = fmt::format("tokenizer.ggml.{}_token_id", name);
    if (!metadata.contains(key)) continue;
    return static_cast<Token>(metadata.integer_between(key, 0, static_cast<int64_t>(tokenizer.size()) - 1));
  }
  for (const std::string_view spelling : spellings) {
    if (const std::optional<Token> token = tokenizer.find(spelling)) return token;
  }
  return std::nullopt;
}

void append(std::vector<Token>& tokens, std::span<const Token> more) {
  tokens.insert(tokens.end(), more.begin(), more.end());
}

}  // namespace

// The spellings are those of Qwen and CodeGemma, StarCoder, DeepSeek-Coder and Code Llama.
InfillFormat::InfillFormat(Tokenizer tokenizer, const Metadata& metadata) : tokenizer_(std::move(tokenizer)) {
  const auto find = [&](Names keys, Names spellings) { return find_marker(tokenizer_, metadata, keys, spellings); };
  prefix_ = find({"fim_pre", "prefix"}, {"<|fim_prefix|>", "<fim_prefix>", "<｜fim▁begin｜>", " <PRE>"});
  suffix_ = find({"fim_suf", "suffix"}, {"<|fim_suffix|>", "<fim_suffix>", "<｜fim▁hole｜>", " <SUF>"});
  middle_ = find({"fim_mid", "middle"}, {"<|fim_middle|>", "<fim_middle>", "<｜fim▁end｜>", " <MID>"});
  padding_ = find({"fim_pad"}, {"<|fim_pad|>", "<fim_pad>", " <EOT>"});
  repository_ = find({"fim_rep"}, {"<|repo_name|>", "<repo_name>"});
  file_ = find({"fim_sep"}, {"<|file_sep|>", "<|file_separator|>", "<file_sep>"});
  if (!prefix_ || !suffix_ || !middle_) {
    fail(ErrorKind::invalid_argument,
         "this model has no fill-in-the-middle tokens, such as <|fim_prefix|>; serve a code model that has them, or "
         "use /completion");
  }
}

std::vector<Token> InfillFormat::prompt(const Gap& gap, int limit) const {
  std::vector<Token> tokens;
  if (tokenizer_.adds_bos() && tokenizer_.bos()) tokens.push_back(*tokenizer_.bos());
  constexpr int kMarkers = 3;
  const size_t room = std::max(0, limit - static_cast<int>(tokens.size()) - kMarkers);

  // Where both do not fit, the code before the gap gets three quarters.
  const std::vector<Token> prefix = plain(gap.prefix);
  const std::vector<Token> suffix = plain(gap.suffix);
  const size_t prefix_size = std::min(prefix.size(), room - std::min(suffix.size(), room / 4));
  const size_t suffix_size = std::min(suffix.size(), room - prefix_size);

  append(tokens, other_files(gap.other_files, room - prefix_size - suffix_size));
  tokens.push_back(*prefix_);
  append(tokens, std::span(prefix).last(prefix_size));
  tokens.push_back(*suffix_);
  append(tokens, std::span(suffix).first(suffix_size));
  tokens.push_back(*middle_);
  return tokens;
}

std::vector<Token> InfillFormat::stop_tokens() const {
  std::vector<Token> tokens;
  for (const std::optional<Token>& marker : {prefix_, suffix_, middle_, padding_, repository_, file_}) {
    if (marker) tokens.push_back(*marker);
  }
  return tokens;
}

std::vector<Token> InfillFormat::plain(std::string_view text) const {
  if (text.empty()) return {};
  const ByteRange whole{0, text.size()};
  return tokenizer_.encode(text, {.literal = std::span(&whole, 1)});
}

// Nothing if the model lacks the marker.
std::vector<Token> InfillFormat::headed(std::optional<Token> marker, const std::string& text) const {
  if (!marker) return {};
  std::vector<Token> tokens{*marker};
  append(tokens, plain(text));
  return tokens;
}

// As many of the last files as fit. The request names neither the repository nor the file with the gap.
std::vector<Token> InfillFormat::other_files(const std::vector<Gap::File>& files, size_t room) const {
  std::vector<Token> tokens = headed(repository_, "project\n");
  const std::vector<Token> closing = headed(file_, "file\n");
  size_t size = tokens.size() + closing.size();
  std::vector<std::vector<Token>> kept;
  for (auto file = files.rbegin(); file != files.rend(); ++file) {
    std::vector<Token> part = file_ ? headed(file_, file->name + "\n" + file->text) : plain(file->text + "\n\n");
    size += part.size();
    if (size > room) break;
    kept.push_back(std::move(part));
  }
  if (kept.empty()) return {};
  for (auto part = kept.rbegin(); part != kept.rend(); ++part) append(tokens, *part);
  append(tokens, closing);
  return tokens;
}

}  // namespace benthic::llama
