#include "cli/model_flags.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/system.h"
#include "cli/device_flags.h"
#include "models/settings.h"

namespace benthic {
namespace {

constexpr int kLargestBatch = 1 << 16;

template <class Value>
Value parsed(const std::string& text) {
  Value value{};
  parse_value(text, value);
  return value;
}

double positive(const std::string& text) {
  const auto value = parsed<double>(text);
  if (value <= 0) fail(ErrorKind::invalid_argument, "it must be above 0");
  return value;
}

void declare_sizes(CommandLine& line, RuntimeOptions& options) {
  line.option("-c,--ctx-size", options.engine.context, "Context in tokens (default: what the model and memory allow)")
      .range(0, kMostTokens);
  const auto set_threads = [&options](const std::string& text) { options.threads = std::max(parsed<int>(text), 0); };
  line.option("-t,--threads", "N", set_threads, "Threads (default: one per usable core)").range(-1, kMostThreads);
  line.option("-b,--batch-size", options.engine.batch_tokens, "The most prompt tokens in one step")
      .range(1, kLargestBatch);
  const auto limit_batch = [&line, &options](const std::string& text) {
    int& batch = options.engine.batch_tokens;
    batch = line.given("-b") ? std::min(batch, parsed<int>(text)) : parsed<int>(text);
  };
  line.option("-ub,--ubatch-size", "N", limit_batch, "The same as -b; the smaller one counts").range(1, kLargestBatch);
}

void declare_kv_types(CommandLine& line, RuntimeOptions& options) {
  const auto set_key_type = [&line, &options](const std::string& text) {
    options.kv_type = parse_kv_type(text);
    if (options.kv_type != KvType::f16 && !line.given("-ctv")) notice("-ctk {} applies to the values too", text);
  };
  const auto set_value_type = [&line, &options](const std::string& text) {
    const KvType type = parse_kv_type(text);
    if (line.given("-ctk") && type != options.kv_type) {
      fail(ErrorKind::invalid_argument, "keys and values have one type; give -ctk and -ctv the same");
    }
    if (type != KvType::f16 && !line.given("-ctk")) notice("-ctv {} applies to the keys too", text);
    options.kv_type = type;
  };
  line.option("-ctk,--cache-type-k", "f16|q8_0", set_key_type, "Type of the stored keys (default: f16)");
  line.option("-ctv,--cache-type-v", "f16|q8_0", set_value_type, "Type of the stored values; the same as the keys'");
}

void declare_memory(CommandLine& line, RuntimeOptions& options) {
  const auto set_placement = [&options](const std::string& text) {
    options.placement.reset();
    if (text != "auto") options.placement = text == "packed" ? Placement::packed : Placement::mapped;
  };
  line.option("--placement", "", set_placement, "Copy the weights into memory, or run them from their file")
      .choices({"auto", "packed", "mapped"});
  const auto set_limit = [&options](const std::string& text) { options.memory_limit = parse_size(text); };
  line.option("--max-memory", "SIZE", set_limit, "Plan for this much memory, such as 8G (default: all that is free)");
}

void declare_positions(CommandLine& line, RopeOverrides& rope) {
  const auto set_scaling = [&rope](const std::string& text) {
    rope.scaling = text == "yarn" ? RopeScaling::yarn : text == "linear" ? RopeScaling::linear : RopeScaling::none;
  };
  line.option("--rope-scaling", "", set_scaling, "How to stretch positions").choices({"none", "linear", "yarn"});
  const auto set_factor = [&rope](const std::string& text) { rope.factor = positive(text); };
  line.option("--rope-scale", "X", set_factor, "Stretch the context X times");
  const auto set_inverse = [&rope](const std::string& text) { rope.factor = 1 / positive(text); };
  line.option("--rope-freq-scale", "X", set_inverse, "Stretch the context 1/X times");
  const auto set_base = [&rope](const std::string& text) { rope.base = positive(text); };
  line.option("--rope-freq-base", "X", set_base, "Base of the rotation frequencies");
  line.option("--yarn-orig-ctx", rope.original_context, "The context before stretching").range(1, kLongestContext);
}

}  // namespace

KvType parse_kv_type(const std::string& text) {
  if (text == "f16" || text == "F16") return KvType::f16;
  if (text == "q8_0" || text == "Q8_0") return KvType::q8_0;
  fail(ErrorKind::invalid_argument, "keys and values are stored as f16 or q8_0");
}

CommandLine::Option& declare_model(CommandLine& line, std::string& model) {
  return line.option("MODEL,-m,--model,-hf", model, "A GGUF file, a safetensors folder, or owner/repo[:QUANT]");
}

void declare_runtime_options(CommandLine& line, RuntimeOptions& options) {
  line.section("Model");
  declare_sizes(line, options);
  declare_kv_types(line, options);
  declare_memory(line, options);
  line.section("Devices");
  declare_devices(line, options.devices);
  line.section("Positions (default: as in the model's files)");
  declare_positions(line, options.rope);
  line.section("Options");
}

std::optional<uint64_t> disk_budget_from_environment() {
  const std::optional<std::string> text = environment("BENTHIC_CACHE_DISK");
  if (!text) return std::nullopt;
  try {
    return parse_size(*text);
  } catch (const Error& error) {
    fail(error.kind(), "BENTHIC_CACHE_DISK is '{}': {}", *text, error.what());
  }
}

void declare_disk_cache(CommandLine& line, DiskCacheOptions& options) {
  options.budget = disk_budget_from_environment();
  line.section("Model");
  const auto set_budget = [&options](const std::string& text) { options.budget = parse_size(text); };
  line.option("--cache-disk", "SIZE", set_budget, "Disk space for prompts (default: up to 10G); 0 turns that off");
  line.option("--cache-salt", options.salt, "Share the disk cache only with runs that give the same text");
  line.section("Options");
}

void declare_images(CommandLine& line, ImageOptions& options) {
  options.enabled = true;
  line.section("Images");
  line.option("-mm,--mmproj", options.projector, "The vision encoder of a GGUF model (default: the model's own)");
  line.flag("--no-mmproj", options.enabled, "Load no vision encoder", false);
  line.option("--image-max-tokens", options.most_tokens, "Shrink an image to this many tokens (default: up to 4096)")
      .range(1, kMostImageTokens);
  line.option("--image-min-tokens", options.least_tokens, "Enlarge an image to this many tokens (default: the model's)")
      .range(1, kMostImageTokens);
  line.section("Options");
}

ModelFlags::ModelFlags(CommandLine& line, Use use) {
  declare_model(line, model).required();
  declare_runtime_options(line, options);
  if (use == Use::scoring) return;
  line.section("Model");
  const auto set_cache = [this](const std::string& text) { options.engine.cache_budget = parse_size(text); };
  line.option("-cram,--cache-ram", "SIZE", set_cache, "Memory for finished prompts, such as 2G; 0 keeps none");
  line.option(
      "-md,--model-draft", "MODEL", [this](const std::string& text) { draft_model = text; },
      "A smaller model with the same vocabulary, to draft tokens");
  line.section("Options");
}

Package ModelFlags::open() const { return open_package(locate_model(model), images); }

std::unique_ptr<Runtime> ModelFlags::load(const Package& package) const {
  if (draft_model.empty()) return std::make_unique<Runtime>(package, options);
  const Package draft = open_package(locate_model(draft_model), {.enabled = false});
  return std::make_unique<Runtime>(package, options, &draft);
}

}  // namespace benthic
