// Gives the Python tests and bench/tokenizer what `benthic tokenize` does not. MODEL is a folder or a GGUF file.
//
//   encode MODEL            for a JSON array of texts on stdin, prints each one's ids, offsets and decoded text
//   convert MODEL OUT ROWS  writes a GGUF file that holds only the tokenizer
//   time MODEL FILE         prints the cost of loading, and of encoding FILE once

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/system.h"
#include "formats/gguf_writer.h"
#include "text/tokenizer.h"

namespace benthic {
namespace {

using nlohmann::json;

Tokenizer open(const std::filesystem::path& path) {
  if (std::filesystem::is_directory(path)) return Tokenizer::from_folder(path);
  return Tokenizer::from_metadata(open_checkpoint(path).metadata);
}

json encode(const Tokenizer& tokenizer) {
  json results = json::array();
  for (const json& text : json::parse(read_file("/dev/stdin"))) {
    const Encoding encoding = tokenizer.encode_with_offsets(text.get<std::string>());
    results.push_back(
        {{"ids", encoding.tokens}, {"offsets", encoding.offsets}, {"decoded", tokenizer.decode(encoding.tokens)}});
  }
  return results;
}

json convert(const Tokenizer& tokenizer, const std::string& out, size_t rows) {
  Checkpoint checkpoint;
  checkpoint.metadata.set("general.architecture", "llama");
  tokenizer.write_metadata(checkpoint.metadata, rows);
  write_gguf(checkpoint, out);
  return out;
}

json measure(const std::string& model, const std::string& text) {
  const uint64_t memory_before = resident_memory();
  const double start = seconds_now();
  const Tokenizer tokenizer = open(model);
  const double loaded = seconds_now();
  const uint64_t memory = resident_memory() - memory_before;
  const size_t tokens = tokenizer.encode(text).size();
  return {{"load", loaded - start}, {"encode", seconds_now() - loaded}, {"memory", memory}, {"tokens", tokens}};
}

json run(const std::vector<std::string>& arguments) {
  const std::string& command = arguments.at(0);
  if (command == "encode") return encode(open(arguments.at(1)));
  if (command == "convert") return convert(open(arguments.at(1)), arguments.at(2), std::stoul(arguments.at(3)));
  if (command == "time") return measure(arguments.at(1), read_file(arguments.at(2)));
  fail(ErrorKind::invalid_argument, "there is no command {}", command);
}

}  // namespace
}  // namespace benthic

int main(int count, char** arguments) {
  try {
    fmt::print("{}\n", benthic::run({arguments + 1, arguments + count}).dump());
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
