#include "base/log.h"
#include "cli/serve_flags.h"

namespace benthic {
namespace {

enum class Takes { nothing, value, on_or_off };

struct NeedlessFlag {
  std::string_view names;
  Takes takes;
  std::string_view reason;
};

constexpr std::string_view kOneCache = "all requests share one cache, which finds the longest prefix itself";
constexpr std::string_view kAlwaysServed = "that route is always served";
constexpr std::string_view kPlacement = "--placement decides where the weights are";

constexpr NeedlessFlag kNeedlessFlags[] = {
    {"--jinja", Takes::nothing, "templates are always Jinja"},
    {"-fa,--flash-attn", Takes::on_or_off, "there is one attention kernel"},
    {"-ngld,--gpu-layers-draft,--n-gpu-layers-draft", Takes::value, "the draft model goes to the GPU if it fits"},
    {"-fit,--fit", Takes::on_or_off, "the context is always fitted to the memory"},
    {"-tb,--threads-batch", Takes::value, "-t sets the threads for all work"},
    {"--threads-http", Takes::value, "each connection has a thread"},
    {"-cb,--cont-batching", Takes::nothing, "requests are always batched"},
    {"-cd,--ctx-size-draft", Takes::value, "the draft model has the same context"},
    {"-kvu,--kv-unified", Takes::nothing, kOneCache},
    {"--swa-full", Takes::nothing, kOneCache},
    {"--cache-reuse", Takes::value, kOneCache},
    {"--ctx-checkpoints", Takes::value, kOneCache},
    {"-sps,--slot-prompt-similarity", Takes::value, kOneCache},
    {"--slot-save-path", Takes::value, "prompts go to the disk cache; see --cache-disk"},
    {"--slots", Takes::nothing, "there are no slots; /status lists the requests"},
    {"--no-slots", Takes::nothing, "there are no slots"},
    {"--metrics", Takes::nothing, kAlwaysServed},
    {"--embedding,--embeddings", Takes::nothing, kAlwaysServed},
    {"--no-mmap", Takes::nothing, kPlacement},
    {"--mlock", Takes::nothing, kPlacement},
    {"--no-warmup", Takes::nothing, "there is no warm-up"},
    {"--no-context-shift", Takes::nothing, "only --context-shift turns it on"},
    {"--reasoning-format", Takes::value, "reasoning always has a field of its own; see --reasoning-field"},
};

}  // namespace

void declare_needless_flags(CommandLine& line) {
  for (const NeedlessFlag& flag : kNeedlessFlags) {
    const auto tell = [&flag](const std::string&) {
      notice("{} has no effect here: {}", flag.names.substr(0, flag.names.find(',')), flag.reason);
    };
    CommandLine::Option& option = line.option(flag.names, flag.takes == Takes::value ? "TEXT" : "", tell, "").hidden();
    if (flag.takes == Takes::on_or_off) option.skips({"on", "off", "auto", "1", "0", "true", "false"});
  }
}

}  // namespace benthic
