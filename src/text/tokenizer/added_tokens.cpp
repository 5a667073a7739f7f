#include "text/tokenizer/added_tokens.h"

#include <utf8proc.h>

#include <algorithm>
#include <numeric>

#include "text/utf8.h"

namespace benthic {
namespace {

bool is_white_space(char32_t character) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(character));
  return (character >= '\t' && character <= '\r') || character == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool is_words(std::string_view text) {
  while (!text.empty()) {
    const Character character = first_character(text);
    const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(character.code_point));
    const bool letter_mark_or_number = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
    if (!letter_mark_or_number && !is_white_space(character.code_point)) return false;
    text.remove_prefix(character.length);
  }
  return true;
}

// Gemma has a token for each of these, and learnt them from web pages.
bool is_html_tag(std::string_view text) {
  static constexpr std::string_view names[] = {
      "a",   "b",     "blockquote", "body", "caption", "code",   "div",   "em", "footer", "h1",   "h2",     "h3",
      "h4",  "h5",    "h6",         "html", "i",       "iframe", "img",   "li", "s",      "span", "strong", "sub",
      "sup", "table", "tbody",      "td",   "tfoot",   "th",     "thead", "tr", "u",      "ul"};
  if (!text.starts_with('<') || !text.ends_with('>')) return false;
  text.remove_suffix(1);
  text.remove_prefix(text.starts_with("</") ? 2 : 1);
  return std::ranges::find(names, text) != std::end(names);
}

bool is_added(TokenType type) {
  return type == TokenType::control || type == TokenType::unknown || type == TokenType::user_defined;
}

size_t leading_white_space(std::string_view text) {
  size_t length = 0;
  while (length < text.size()) {
    const Character character = first_character(text.substr(length));
    if (!is_white_space(character.code_point)) break;
    length += character.length;
  }
  return length;
}

size_t trailing_white_space(std::string_view text) {
  size_t length = 0;
  while (length < text.size()) {
    const Character character = last_character(text.substr(0, text.size() - length));
    if (!is_white_space(character.code_point)) break;
    length += character.length;
  }
  return length;
}

}  // namespace

bool is_reserved(std::string_view piece, TokenType type) {
  if (type == TokenType::user_defined) return !is_words(piece) && !is_html_tag(piece);
  return is_added(type);
}

AddedTokens::AddedTokens(const Vocabulary& vocabulary, const StringList& pieces) {
  for (size_t token = 0; token < pieces.size(); ++token) {
    const TokenType type = vocabulary.types[token];
    if (!is_added(type) || pieces[token].empty()) continue;
    entries_.push_back({std::string(pieces[token]), static_cast<Token>(token), is_reserved(pieces[token], type)});
    ++starts_[static_cast<uint8_t>(pieces[token][0]) + 1];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());

  const auto set_flag = [&](const std::vector<Token>& tokens, bool Entry::* flag) {
    for (const Token token : tokens) {
      const auto entry = std::ranges::lower_bound(entries_, token, {}, &Entry::token);
      if (entry != entries_.end() && entry->token == token) (*entry).*flag = true;
    }
  };
  set_flag(vocabulary.strip_left, &Entry::strip_left);
  set_flag(vocabulary.strip_right, &Entry::strip_right);
  std::ranges::stable_sort(entries_, {}, &Entry::piece);
}

const AddedTokens::Entry* AddedTokens::longest_prefix(std::string_view text, size_t reserved_limit) const {
  // The sorted entries serve as a trie: [first, last) are those that share `depth` bytes with the text.
  const Entry* first = entries_.data() + starts_[static_cast<uint8_t>(text[0])];
  const Entry* last = entries_.data() + starts_[static_cast<uint8_t>(text[0]) + 1];
  const Entry* longest = nullptr;
  for (size_t depth = 1; first != last; ++depth) {
    if (first->piece.size() == depth && (!first->reserved || depth <= reserved_limit)) longest = first;
    if (depth == text.size()) break;
    const auto next_byte = [depth](const Entry& entry) {
      return depth < entry.piece.size() ? int{static_cast<uint8_t>(entry.piece[depth])} : -1;
    };
    const int byte = static_cast<uint8_t>(text[depth]);
    first = std::ranges::lower_bound(first, last, byte, {}, next_byte);
    last = std::ranges::upper_bound(first, last, byte, {}, next_byte);
  }
  return longest;
}

std::vector<AddedTokens::Match> AddedTokens::find_all(std::string_view text, std::span<const ByteRange> literal) const {
  std::vector<Match> matches;
  for (size_t position = 0; position < text.size(); ++position) {
    const auto byte = static_cast<uint8_t>(text[position]);
    if (starts_[byte] == starts_[byte + 1]) continue;
    while (!literal.empty() && (literal[0].end <= position || literal[0].begin == literal[0].end)) {
      literal = literal.subspan(1);
    }
    const size_t next_literal = literal.empty() ? text.size() : std::max(position, literal[0].begin);
    const Entry* entry = longest_prefix(text.substr(position), next_literal - position);
    if (entry == nullptr) continue;

    ByteRange range{position, position + entry->piece.size()};
    const size_t previous_end = matches.empty() ? 0 : matches.back().range.end;
    if (entry->strip_left) range.begin -= trailing_white_space(text.substr(previous_end, position - previous_end));
    if (entry->strip_right) range.end += leading_white_space(text.substr(range.end));
    matches.push_back({entry->token, range});
    position = range.end - 1;
  }
  return matches;
}

std::optional<Token> AddedTokens::find(std::string_view piece) const {
  const Entry* entry = piece.empty() ? nullptr : longest_prefix(piece, piece.size());
  if (entry == nullptr || entry->piece.size() != piece.size()) return std::nullopt;
  return entry->token;
}

}  // namespace benthic
