#include "cli/shape_flags.h"

#include "base/error.h"
#include "text/grammar/grammar.h"
#include "text/text_file.h"

namespace benthic {

ShapeFlags::ShapeFlags(CommandLine& line) {
  const auto from_text = [this](std::string& shape, const char* origin) {
    return [this, &shape, origin](const std::string& text) { set(shape, text, origin); };
  };
  const auto from_file = [this](std::string& shape) {
    return [this, &shape](const std::string& path) { set(shape, read_text_file(path), path); };
  };
  line.section("Shape of the answer");
  line.option("-j,--json-schema", "JSON", from_text(json_schema_, "--json-schema"),
              "Answer with JSON that is valid for this schema; {} is any JSON");
  line.option("-jf,--json-schema-file", "FILE", from_file(json_schema_), "The same, from a file");
  line.option("--grammar", "GBNF", from_text(grammar_, "--grammar"), "Answer with text that this grammar matches");
  line.option("--grammar-file", "FILE", from_file(grammar_), "The same, from a file");
  line.section("Options");
}

void ShapeFlags::set(std::string& shape, std::string text, std::string origin) {
  if (!origin_.empty()) fail(ErrorKind::invalid_argument, "the answer already has its shape from {}", origin_);
  if (text.empty()) fail(ErrorKind::invalid_argument, "it is empty");
  shape = std::move(text);
  origin_ = std::move(origin);
}

void ShapeFlags::apply(const Tokenizer& tokenizer, ReplyOptions& options) const {
  if (!json_schema_.empty()) Grammar::from_json_schema(json_schema_, {.name = origin_});
  if (!grammar_.empty()) Grammar::from_gbnf(grammar_, &tokenizer, origin_);
  options.json_schema = json_schema_;
  options.grammar = grammar_;
}

}  // namespace benthic
