#include "text/jinja/lexer.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "text/jinja/strings.h"

namespace benthic::jinja {
namespace {

using Kind = Lexeme::Kind;
constexpr size_t npos = std::string_view::npos;
// Comparing two names counts as one step.
constexpr size_t kMaxNameBytes = 256;
constexpr std::string_view kDigits = "0123456789";

bool is_one_of(char byte, std::string_view choices) { return choices.find(byte) != npos; }

// Every line ends in LF, and the last in nothing.
std::string normalise_lines(std::string_view source) {
  std::string text;
  for (size_t index = 0; index < source.size(); ++index) {
    if (source.substr(index, 2) != "\r\n") text += source[index] == '\r' ? '\n' : source[index];
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

class Lexer {
 public:
  Lexer(std::string_view source, int& line) : source_(normalise_lines(source)), rest_(source_), line_(line) {}

  std::vector<Lexeme> run() {
    for (size_t tag = find_tag(); tag != npos; tag = find_tag()) {
      read_text_before(tag);
      const char opener = advance(2)[1];
      if (!take("-")) take("+");
      if (opener == '#') {
        skip_comment();
      } else if (opener == '%' && is_bare_tag(0, "raw")) {
        read_raw_block();
      } else {
        read_tag(opener == '%');
      }
    }
    add_text(advance(rest_.size()));
    add(Kind::end, "the end of the template");
    return std::move(lexemes_);
  }

 private:
  char peek(size_t offset) const { return offset < rest_.size() ? rest_[offset] : '\0'; }

  std::string_view advance(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    line_ += static_cast<int>(std::count(taken.begin(), taken.end(), '\n'));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool take(std::string_view expected) { return rest_.starts_with(expected) && !advance(expected.size()).empty(); }

  void skip_spaces() { advance(rest_.size() - strip(rest_, Sides::left).size()); }

  void add(Kind kind, std::string_view spelling, Value value = {}) {
    lexemes_.push_back({kind, std::string(spelling), std::move(value), line_});
  }

  void add_text(std::string_view text) {
    if (!text.empty()) add(Kind::text, "text", MarkedText(text));
  }

  size_t find_tag() const {
    size_t brace = rest_.find('{');
    while (brace != npos && !is_one_of(peek(brace + 1), "{%#")) brace = rest_.find('{', brace + 1);
    return brace;
  }

  void read_text_before(size_t tag) {
    const bool starts_line = rest_.data() == source_.data() || rest_.data()[-1] == '\n';
    const bool strips_indent = peek(tag + 1) != '{' && peek(tag + 2) != '+';
    const bool strips_all = peek(tag + 2) == '-';
    std::string_view text = advance(tag);
    const size_t last_line = text.rfind('\n') + 1;
    if (strips_all) {
      text = strip(text, Sides::right);
    } else if (strips_indent && (last_line > 0 || starts_line) && strip(text.substr(last_line), Sides::left).empty()) {
      text = text.substr(0, last_line);
    }
    add_text(text);
  }

  // `closer` ends a tag. After "-" and it, all white space goes; after a bare one, a newline if `trims`.
  bool take_closer(std::string_view closer, bool trims) {
    const char sign = is_one_of(peek(0), trims ? "-+" : "-") ? peek(0) : '\0';
    const size_t start = sign != 0 ? 1 : 0;
    if (!rest_.substr(start).starts_with(closer)) return false;
    advance(start + closer.size());
    if (sign == '-') skip_spaces();
    if (sign == 0 && trims) take("\n");
    return true;
  }

  void skip_comment() {
    const size_t end = rest_.find("#}");
    if (end == npos) fail(ErrorKind::malformed, "a comment is never closed");
    advance(end > 0 && is_one_of(rest_[end - 1], "-+") ? end - 1 : end);
    take_closer("#}", true);
  }

  // Whether the inside of a tag, which starts at `offset`, is only that word.
  bool is_bare_tag(size_t offset, std::string_view word) const {
    std::string_view inside = strip(rest_.substr(offset), Sides::left);
    if (!inside.starts_with(word)) return false;
    inside = strip(inside.substr(word.size()), Sides::left);
    return inside.starts_with("%}") || inside.starts_with("-%}") || inside.starts_with("+%}");
  }

  void read_raw_block() {
    advance(rest_.find("raw") + 3);
    skip_spaces();
    if (!take_closer("%}", false)) fail(ErrorKind::malformed, "'raw' cannot end with '+'");
    size_t tag = rest_.find("{%");
    while (tag != npos && !is_bare_tag(tag + (is_one_of(peek(tag + 2), "-+") ? 3 : 2), "endraw")) {
      tag = rest_.find("{%", tag + 2);
    }
    if (tag == npos) fail(ErrorKind::malformed, "'raw' has no 'endraw'");
    read_text_before(tag);
    advance(rest_.find("endraw") + 6);
    skip_spaces();
    take_closer("%}", true);
  }

  void read_tag(bool is_statement) {
    add(is_statement ? Kind::open_statement : Kind::open_output, is_statement ? "{%" : "{{");
    const std::string_view closer = is_statement ? "%}" : "}}";
    open_braces_ = 0;
    for (skip_spaces(); open_braces_ > 0 || !take_closer(closer, is_statement); skip_spaces()) {
      if (rest_.empty()) fail(ErrorKind::malformed, "a tag is never closed with '{}'", closer);
      if (is_one_of(peek(0), "'\"")) {
        read_string();
      } else if (is_one_of(peek(0), kDigits)) {
        read_number();
      } else if (const size_t size = name_size(); size > 0) {
        if (size > kMaxNameBytes) fail(ErrorKind::malformed, "a name is longer than {} bytes", kMaxNameBytes);
        add(Kind::name, advance(size));
      } else {
        read_symbol();
      }
    }
    add(Kind::close, closer);
  }

  size_t name_size() const {
    size_t size = 0;
    while (size < rest_.size()) {
      const Character character = character_at(rest_, size);
      if (character.code_point != '_' && !is_letter(character.code_point) && !is_digit(character.code_point)) break;
      size += character.length;
    }
    return size;
  }

  void read_symbol() {
    for (const std::string_view symbol : {"**", "//", "==", "!=", "<=", ">="}) {
      if (take(symbol)) return add(Kind::symbol, symbol);
    }
    if (!is_one_of(peek(0), "+-*/%~[](){}<>=.:|,")) {
      fail(ErrorKind::malformed, "unexpected character U+{:04X}", uint32_t{character_at(rest_, 0).code_point});
    }
    open_braces_ += (peek(0) == '{') - (peek(0) == '}');
    add(Kind::symbol, advance(1));
  }

  void read_number() {
    const auto end_of_digits = [&](size_t from) {
      return std::min(rest_.find_first_not_of("0123456789_", from), rest_.size());
    };
    const int base = take("0x") ? 16 : take("0o") ? 8 : take("0b") ? 2 : 10;
    const size_t whole = base == 10 ? end_of_digits(0) : name_size();
    size_t size = whole;
    // In `pairs.0.1`, the numbers are two indexes.
    if (base == 10 && lexemes_.back().spelling != ".") {
      if (peek(size) == '.' && is_one_of(peek(size + 1), kDigits)) size = end_of_digits(size + 1);
      const size_t exponent = size + (is_one_of(peek(size + 1), "+-") ? 2 : 1);
      if (is_one_of(peek(size), "eE") && is_one_of(peek(exponent), kDigits)) size = end_of_digits(exponent);
    }
    std::string written(advance(size));
    std::erase(written, '_');
    int64_t integer = 0;
    double real = 0;
    const char* end = written.data() + written.size();
    const std::from_chars_result result = size == whole ? std::from_chars(written.data(), end, integer, base)
                                                        : std::from_chars(written.data(), end, real);
    if (result.ec != std::errc() || result.ptr != end) fail(ErrorKind::malformed, "cannot hold the number {}", written);
    add(Kind::literal, written, size == whole ? Value(integer) : Value(real));
  }

  void read_string() {
    const std::string_view quote = advance(1);
    std::string text;
    while (!take(quote)) {
      if (rest_.empty()) fail(ErrorKind::malformed, "a string is never closed");
      text += take("\\") ? read_escape() : std::string(advance(1));
    }
    add(Kind::literal, "a string", text);
  }

  std::string read_escape() {
    if (take("\n")) return "";
    if (const size_t index = std::string_view("\\'\"abfnrtv").find(peek(0)); index != npos) {
      advance(1);
      return {"\\'\"\a\b\f\n\r\t\v"[index]};
    }
    if (take("x")) return read_code(2, 16);
    if (take("u")) return read_code(4, 16);
    if (take("U")) return read_code(8, 16);
    const std::string_view next = rest_.substr(0, 3);
    const size_t octal_digits = std::min(next.find_first_not_of("01234567"), next.size());
    return octal_digits > 0 ? read_code(octal_digits, 8) : "\\";
  }

  std::string read_code(size_t size, int base) {
    const std::string_view written = advance(size);
    uint32_t code = 0;
    const char* end = std::from_chars(written.data(), written.data() + written.size(), code, base).ptr;
    if (static_cast<size_t>(end - written.data()) != size) fail(ErrorKind::malformed, "an escape has too few digits");
    return encode_character(code);
  }

  std::string source_;
  std::string_view rest_;
  int& line_;
  int open_braces_ = 0;  // inside them, "}}" closes two dictionaries and not the tag
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source, int& line) { return Lexer(source, line).run(); }

}  // namespace benthic::jinja
