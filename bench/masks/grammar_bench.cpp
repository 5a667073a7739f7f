// The stopwatch of bench/grammar: grammar_bench TOKENIZER_FOLDER CASES
// CASES is a JSON list of {"kind", "source", "text"}. For each it prints a line of seconds: to compile the grammar and
// make a matcher, then for the mask before each of the text's tokens. The first line is the time to index the tokens.

#include <fmt/format.h>

#include <cstdio>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/system.h"
#include "text/grammar/builder.h"
#include "text/grammar/matcher.h"
#include "text/jinja/json.h"
#include "text/tokenizer.h"

namespace benthic {
namespace {

Grammar compile(const std::string& kind, const std::string& source) {
  if (kind == "gbnf") return Grammar::from_gbnf(source);
  if (kind == "schema") return Grammar::from_json_schema(source);
  GrammarBuilder builder;
  const SchemaOptions options{.any_order = true};
  if (kind == "arguments") return builder.build(builder.json_object(source, options));
  if (kind != "tags") fail(ErrorKind::invalid_argument, "there is no kind of case called '{}'", kind);
  const GrammarBuilder::Tags tags{builder.literal("<parameter="), builder.literal(">\n"),
                                  builder.literal("\n</parameter>\n"), "\n</parameter>"};
  return builder.build(builder.tagged_object(source, options, tags));
}

std::vector<double> time_case(const jinja::Map& fields, const Tokenizer& tokenizer, const TokenIndex& index) {
  const auto field = [&fields](const char* name) {
    const jinja::Value* value = fields.find_name(name);
    if (value == nullptr) fail(ErrorKind::invalid_argument, "a case has no \"{}\"", name);
    return value->string();
  };
  const std::string source = field("source");
  double start = seconds_now();
  GrammarMatcher matcher(compile(field("kind"), source), index);
  std::vector<double> seconds{seconds_now() - start};
  for (const Token token : tokenizer.encode(field("text"))) {
    start = seconds_now();
    const std::span<const uint64_t> mask = matcher.mask();
    const bool is_allowed = (mask[token / 64] >> token % 64 & 1) != 0 && matcher.accept(token);
    seconds.push_back(seconds_now() - start);
    if (!is_allowed) fail(ErrorKind::invalid_argument, "'{}' is refused by {}", tokenizer.piece(token), source);
  }
  return seconds;
}

void time_cases(const char* folder, const char* file) {
  const Tokenizer tokenizer = Tokenizer::from_folder(folder);
  const jinja::Value cases = jinja::parse_json(read_file(file));
  const double start = seconds_now();
  const TokenIndex index(tokenizer);
  fmt::print("{}\n", seconds_now() - start);
  for (const jinja::Value& fields : cases.list()) {
    fmt::print("{}\n", fmt::join(time_case(fields.map(), tokenizer, index), " "));
  }
}

}  // namespace
}  // namespace benthic

int main(int count, char** arguments) {
  try {
    if (count != 3) benthic::fail(benthic::ErrorKind::invalid_argument, "expected a tokenizer's folder and the cases");
    benthic::time_cases(arguments[1], arguments[2]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "grammar_bench: %s\n", error.what());
    return 1;
  }
}
