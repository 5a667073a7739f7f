// Gives the Python tests the grammars of JSON Schemas. Reads a JSON array of cases on stdin, each with `schema` (its
// text), `any_order`, `documents` (texts) and `walks`. Prints for each `error`, or else `relaxed`, which documents were
// `accepted`, and the texts that seeded random walks through the masks `generated`.

#include <nlohmann/json.hpp>
#include <optional>
#include <random>

#include "base/error.h"
#include "base/file.h"
#include "support/vocabularies.h"
#include "text/grammar/matcher.h"
#include "text/tokenizer.h"

namespace benthic {
namespace {

using nlohmann::json;

constexpr size_t longest_walk = 1000;

// Each token is a byte. The longer the text, the more it leans to bytes that close something, and to the name "a",
// without which some open objects cannot be closed.
std::optional<std::string> walk(GrammarMatcher& matcher, std::mt19937& random) {
  const size_t patience = 4U << random() % 6;
  std::string text;
  for (matcher.reset(); text.size() < longest_walk;) {
    const auto mask = matcher.mask();
    std::string allowed;
    std::string telling;
    std::string closing;
    for (int byte = 0; byte < 256; ++byte) {
      if ((mask[byte / 64] >> byte % 64 & 1) == 0) continue;
      const auto character = static_cast<char>(byte);
      allowed += character;
      if (std::string_view("\"\\,.-[{019abudD").find(character) != std::string_view::npos) telling += character;
      if (std::string_view("\"]}a").find(character) != std::string_view::npos) closing += character;
    }
    if (matcher.is_complete() && (allowed.empty() || random() % 8 == 0)) return text;
    if (allowed.empty()) fail(ErrorKind::invalid_argument, "a dead end after {}", text);
    const bool hurries = !closing.empty() && random() % (patience + text.size()) >= patience;
    const std::string& pool = hurries ? closing : !telling.empty() && random() % 2 == 0 ? telling : allowed;
    text += pool[random() % pool.size()];
    if (!matcher.accept(static_cast<uint8_t>(text.back())))
      fail(ErrorKind::invalid_argument, "the mask allowed {}", text);
  }
  return std::nullopt;
}

json run(const json& task, const TokenIndex& index) {
  std::optional<Grammar> grammar;
  try {
    grammar = Grammar::from_json_schema(task.at("schema").get<std::string>(), {.any_order = task.at("any_order")});
  } catch (const Error& error) {
    return {{"error", error.what()}};
  }
  GrammarMatcher matcher(*grammar, index);
  std::vector<bool> accepted;
  for (const json& document : task.at("documents")) {
    matcher.reset();
    accepted.push_back(matcher.accept_bytes(document.get<std::string>()) && matcher.is_complete());
  }
  std::vector<std::string> generated;
  std::mt19937 random(1);
  for (int count = task.at("walks"); count > 0; --count) {
    if (const auto text = walk(matcher, random)) generated.push_back(*text);
  }
  const std::vector<std::string> relaxed(grammar->relaxed().begin(), grammar->relaxed().end());
  return {{"relaxed", relaxed}, {"accepted", accepted}, {"generated", generated}};
}

}  // namespace
}  // namespace benthic

int main() {
  using namespace benthic;
  const TokenIndex index{Tokenizer(byte_vocabulary())};
  for (const json& task : json::parse(read_file("/dev/stdin"))) {
    try {
      fmt::print("{}\n", run(task, index).dump());
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}: {}\n", task.at("schema").get<std::string>(), error.what());
      return 1;
    }
  }
  return 0;
}
