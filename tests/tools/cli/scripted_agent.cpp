// `benthic agent` over the scripted model: scripted_agent MODEL --script FILE [the agent's flags]
// MODEL gives the tokenizer and the template, and no weights but those of its vision encoder.
// The file is a JSON list of [when, reply].

#include <cstdio>

#include "agent/json.h"
#include "base/file.h"
#include "cli/agent.h"
#include "compute/cpu/cpu_backend.h"
#include "models/vision/encoder.h"
#include "support/scripted_model.h"

namespace benthic {
namespace {

Script read_script(const std::filesystem::path& path) {
  Script script;
  for (const JsonField& rule : JsonField::parse(read_file(path), path.string()).items()) {
    script.rules.push_back({rule.items().at(0).string(), rule.items().at(1).string()});
  }
  return script;
}

int run(CommandLine& line) {
  std::filesystem::path script;
  line.option("--script", script, "The rules").required();
  const std::unique_ptr<Backend> backend = make_cpu_backend({.threads = 1});
  std::optional<ScriptedModel> model;
  std::optional<VisionEncoder> encoder;
  return run_agent(line, [&](const ModelFlags& flags, const Package& package) {
    model.emplace(*backend, package.tokenizer, read_script(script));
    EngineOptions options = flags.options.engine;
    if (package.projector) options.encoder = &encoder.emplace(*package.projector, *backend);
    return std::make_shared<Engine>(*model, *backend, options);
  });
}

}  // namespace
}  // namespace benthic

int main(int count, char** arguments) {
  try {
    benthic::CommandLine line("agent", "", {arguments + 1, arguments + count});
    return benthic::run(line);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "benthic: error: %s\n", error.what());
    return 1;
  }
}
