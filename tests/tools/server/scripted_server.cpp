// `benthic serve` over the scripted model: scripted_server MODEL --script FILE [the server's flags]
// MODEL gives the tokenizer and the template, and none of its weights. The file is a Script as a JSON object.

#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "cli/model_flags.h"
#include "cli/serve_flags.h"
#include "compute/cpu/cpu_backend.h"
#include "server/json.h"
#include "support/scripted_model.h"

namespace benthic {
namespace {

Script read_script(const std::filesystem::path& path) {
  const Json json = parse_body(read_file(path));
  const Field given(json);
  Script script;
  for (const Field& rule : given["rules"].items()) script.rules.push_back({rule["when"].text(), rule["reply"].text()});
  script.opening = given["opening"].text_or(script.opening);
  script.ender = given["ender"].text_or(script.ender);
  if (given["context"]) script.context = given["context"].integer(1);
  if (given["seconds_per_token"]) script.seconds_per_token = given["seconds_per_token"].number(0);
  return script;
}

void serve(CommandLine& line) {
  ModelFlags model_flags(line);
  ServeFlags flags(line, model_flags.options.engine);
  std::filesystem::path script_path;
  std::filesystem::path tokenizer;
  line.option("--script", script_path, "The rules").required();
  line.option("--tokenizer", tokenizer, "In place of the model's");
  line.parse();

  const std::unique_ptr<HttpServer> http = flags.listen();
  Package package = model_flags.open();
  if (!tokenizer.empty()) package.tokenizer = open_tokenizer(tokenizer);
  const Script script = read_script(script_path);
  package.stop_tokens = {package.tokenizer.find(script.ender).value()};
  const std::unique_ptr<Backend> backend = make_cpu_backend({.threads = 1});
  ScriptedModel model(*backend, package.tokenizer, script);
  ServedModel served = flags.describe(package, "scripted");
  Engine engine(model, *backend, model_flags.options.engine);
  flags.serve(*http, engine, model.facts(), std::move(served));
}

}  // namespace
}  // namespace benthic

int main(int count, char** arguments) {
  try {
    benthic::CommandLine line("serve", "", {arguments + 1, arguments + count});
    benthic::serve(line);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "benthic: error: %s\n", error.what());
    return 1;
  }
}
