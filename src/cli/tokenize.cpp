#include <fmt/core.h>

#include <cstdio>
#include <optional>

#include "base/console.h"
#include "base/error.h"
#include "cli/model_flags.h"
#include "cli/terminal.h"
#include "text/text_file.h"
#include "text/utf8.h"

namespace benthic {
namespace {

// In quotes and on one line, with escapes for control characters and for the bytes of a partial character.
std::string in_quotes(std::string_view piece) {
  std::string text = "\"";
  while (!piece.empty()) {
    const std::string_view character = piece.substr(0, first_character(piece).length);
    piece.remove_prefix(character.size());
    if (character == "\"" || character == "\\") text += '\\';
    text +=
        is_valid_utf8(character) ? one_line(character) : fmt::format("\\x{:02x}", static_cast<uint8_t>(character[0]));
  }
  return text + '"';
}

void print_ids(std::span<const Token> tokens) {
  fmt::print("[");
  for (size_t index = 0; index < tokens.size(); ++index) fmt::print("{}{}", index == 0 ? "" : ", ", tokens[index]);
  fmt::print("]\n");
}

}  // namespace

int tokenize_command(CommandLine& line) {
  std::string model;
  std::optional<std::string> prompt;
  std::optional<std::filesystem::path> file;
  bool ids = false;
  bool count = false;
  bool add_bos = true;
  bool parse_special = true;
  declare_model(line, model).required();
  line.option("TEXT,-p,--prompt", prompt, "The text; without it or -f, the standard input is read");
  line.option("-f,--file", file, "Read the text from a file");
  line.flag("--ids", ids, "Print only the ids, as a JSON array");
  line.flag("--count", count, "Print only the number of tokens");
  line.flag("--no-bos", add_bos, "Do not add the BOS token that the model asks for", false);
  line.flag("--no-parse-special", parse_special, "Treat control tokens as plain text, as in a message", false);
  line.parse();
  if (prompt && file) fail(ErrorKind::invalid_argument, "there is both a TEXT and -f; give only one");
  if (ids && count) fail(ErrorKind::invalid_argument, "there is both --ids and --count; give only one");
  if (!prompt && !file && input_is_terminal()) {
    fail(ErrorKind::invalid_argument, "there is no text; give it as an argument, with -f FILE, or through a pipe");
  }

  std::string text = prompt.value_or("");
  if (!prompt) text = file ? read_text_file(*file) : decode_text_file(read_input(), "the standard input");
  const Tokenizer tokenizer = open_tokenizer(locate_tokenizer(model));
  const ByteRange literal{0, parse_special ? 0 : text.size()};
  const std::vector<Token> tokens = tokenizer.encode(text, {.literal = {&literal, 1}, .add_bos = add_bos});

  if (count) {
    fmt::print("{}\n", tokens.size());
  } else if (ids) {
    print_ids(tokens);
  } else {
    for (const Token token : tokens) fmt::print("{:>6}  {}\n", token, in_quotes(tokenizer.piece(token)));
  }
  return 0;
}

}  // namespace benthic
