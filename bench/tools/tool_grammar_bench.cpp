// Measures the grammar work that 100 KB of tool schemas add to a reply. docs/tools.md explains the figures.

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/system.h"
#include "chat/reply.h"
#include "engine/constraint.h"
#include "package/package.h"

namespace benthic {
namespace {

constexpr size_t kSchemaBytes = 100'000;
constexpr int kRuns = 9;

// No two schemas are equal, so none shares another's grammar.
std::vector<Tool> make_tools(bool strict) {
  std::vector<Tool> tools;
  for (size_t bytes = 0; bytes < kSchemaBytes; bytes += tools.back().parameters.size()) {
    tools.push_back({fmt::format("search_{}", tools.size()), "Finds records",
                     fmt::format(R"({{"type": "object", "required": ["query"], "additionalProperties": false,
"properties": {{"query": {{"type": "string", "description": "The words to look for in collection {0}"}},
"limit": {{"type": "integer", "minimum": 1, "maximum": 1{0}, "description": "How many records to give at most"}},
"order": {{"enum": ["newest", "oldest", "best_{0}"], "description": "Which records come first"}},
"code": {{"type": "string", "pattern": "^[A-Z]{{2}}-[0-9]{{1,6}}$", "description": "The code of one record"}},
"filters": {{"type": "array", "description": "Conditions that every record must meet", "items": {{"type": "object",
"required": ["field"], "properties": {{"field": {{"type": "string", "maxLength": 80}},
"equals": {{"anyOf": [{{"type": "string"}}, {{"type": "number"}}, {{"type": "null"}}]}}}}}}}}}}}})",
                                 tools.size()),
                     strict});
  }
  return tools;
}

// Processor time from making the request to the end of a call, with a mask and a draft for each token.
double milliseconds_for_call(const Replier& replier, const std::vector<Tool>& tools) {
  const std::vector<Token> tokens = replier.tokenizer().encode(
      fmt::format(R"(<tool_call>{{"name": "{}", "arguments": {{"query": "salt in the sea", "limit": 5, )"
                  R"("filters": [{{"field": "year", "equals": 1872}}]}}}}</tool_call>)",
                  tools.back().name));
  const Prompt prompt{.next = Prompt::Next::reply, .tools = tools};
  const std::clock_t start = std::clock();
  const Request request = replier.request(prompt, {}, {}, {});
  for (const Token token : tokens) {
    const std::span<const uint64_t> mask = request.constraint->allowed();
    BENTHIC_CHECK(mask.empty() || (mask[token / 64] >> token % 64 & 1) != 0);
    request.constraint->accept(token);
    request.constraint->expected(Speculation().max_tokens);
  }
  return static_cast<double>(std::clock() - start) * 1000 / CLOCKS_PER_SEC;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void measure(const Tokenizer& tokenizer, bool strict) {
  const std::vector<Tool> tools = make_tools(strict);
  std::vector<double> setup;
  std::vector<double> first;
  std::vector<double> later;
  for (int run = 0; run < kRuns; ++run) {
    const Replier replier(tokenizer);
    setup.push_back(milliseconds_for_call(replier, {{"anything", "", "{}"}}));
    first.push_back(milliseconds_for_call(replier, tools));
    later.push_back(milliseconds_for_call(replier, tools));
  }
  fmt::print("once for the model {:.1f} ms; {} {} tools: first reply {:.1f} ms, later replies {:.1f} ms\n",
             median(setup), tools.size(), strict ? "strict" : "ordinary", median(first), median(later));
}

}  // namespace
}  // namespace benthic

int main(int count, char** arguments) {
  try {
    if (count != 2) benthic::fail(benthic::ErrorKind::invalid_argument, "give a model's file or folder");
    const benthic::Tokenizer tokenizer = benthic::open_tokenizer(arguments[1]);
    fmt::print("{}, {} tokens\n", benthic::processor_name(), tokenizer.size());
    for (const bool strict : {false, true}) benthic::measure(tokenizer, strict);
    return 0;
  } catch (const benthic::Error& error) {
    fmt::print(stderr, "tool_grammar_bench: {}\n", error.what());
    return 1;
  }
}
