#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "cli/model_flags.h"
#include "compute/kv_shapes.h"
#include "models/registry.h"
#include "models/vision/encoder.h"

namespace benthic {
namespace {

void print_fact(std::string_view label, std::string_view value) {
  fmt::print("{:<18}{}\n", label, excerpt(value, 400));
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text.append(text.empty() ? "" : separator).append(part);
  return text;
}

void print_architectures() {
  const auto print_row = [](std::string_view architecture, std::string_view types, std::string_view models) {
    fmt::print("{:<14}{:<38}{}\n", architecture, types, models);
  };
  print_row("ARCHITECTURE", "MODEL_TYPE", "MODELS");
  for (const FamilyNames& family : list_families()) {
    print_row(family.architecture, joined({family.model_types.begin(), family.model_types.end()}, ", "), family.models);
  }
}

void print_metadata(const Metadata& metadata) {
  for (const auto& [key, value] : metadata.entries()) {
    fmt::print("{:<48} {:<16} {}\n", excerpt(key), value.type_name(), value.describe());
  }
}

void print_tensors(const TensorList& tensors) {
  for (const Tensor& tensor : tensors) {
    std::vector<std::string> sizes;
    for (const int64_t size : tensor.shape) sizes.push_back(std::to_string(size));
    fmt::print("{:<56} {:<8} {:<22} {:>10}\n", excerpt(tensor.name), type_info(tensor.type).name, joined(sizes, " x "),
               format_bytes(tensor.bytes()));
  }
}

// The largest share first.
std::string describe_types(const TensorList& tensors) {
  std::map<TensorType, uint64_t> bytes;
  for (const Tensor& tensor : tensors) bytes[tensor.type] += tensor.bytes();
  std::multimap<uint64_t, TensorType, std::greater<>> ranked;
  for (const auto& [type, size] : bytes) ranked.emplace(size, type);
  std::vector<std::string> parts;
  for (const auto& [size, type] : ranked)
    parts.push_back(fmt::format("{} {}", type_info(type).name, format_bytes(size)));
  return joined(parts, ", ");
}

void print_files(const Checkpoint& checkpoint) {
  print_fact("Path", checkpoint.path.string());
  const char* format = checkpoint.format == Checkpoint::Format::gguf ? "GGUF" : "safetensors";
  const size_t files = checkpoint.files.size();
  print_fact("Format", fmt::format("{}, {} tensors in {} file{}", format, checkpoint.tensors.size(), files,
                                   files == 1 ? "" : "s"));
  print_fact("Types", describe_types(checkpoint.tensors));
}

void print_model(const ModelFacts& facts) {
  print_fact("Architecture",
             fmt::format("{}, {} layers of width {}", facts.architecture, facts.layers, facts.hidden_size));
  print_fact("Input width", std::to_string(facts.input_width));
  print_fact("Parameters", std::to_string(facts.parameters));
  print_fact("Vocabulary", std::to_string(facts.vocabulary_size));
  print_fact("Trained context", std::to_string(facts.trained_context));
  print_fact("Read per token", format_bytes(facts.bytes_per_token));
}

// Returns the vision encoder, if there is one.
std::optional<Checkpoint> print_images(const std::filesystem::path& path, Backend& backend,
                                       const ImageOptions& options) {
  try {
    const Package package = open_package(path, options);
    if (!package.projector) return std::nullopt;
    const auto [side, least_area, most_area] = *package.image_sizing;
    print_fact("Images", fmt::format("{} to {} tokens of {} x {} pixels", least_area / side / side,
                                     most_area / side / side, side, side));
    print_fact("Vision encoder", fmt::format("{}, {} in memory", package.projector->path.string(),
                                             format_bytes(VisionEncoder::plan(*package.projector, backend))));
    return package.projector;
  } catch (const Error& error) {
    print_fact("Images", fmt::format("unusable: {}", error.what()));
    return std::nullopt;
  }
}

// Returns whether the model can read text.
bool print_generation(const std::filesystem::path& path) {
  try {
    const Package package = open_package(path, {.enabled = false});
    std::vector<std::string> stops;
    for (const Token token : package.stop_tokens)
      stops.push_back(fmt::format("{} ({})", package.tokenizer.piece(token), token));
    const SamplingOptions& sampling = package.sampling;
    print_fact("Chat template", package.chat_template.empty() ? "none" : format_bytes(package.chat_template.size()));
    print_fact("Stop tokens", stops.empty() ? "none" : joined(stops, ", "));
    print_fact("Sampling",
               fmt::format("--temp {} --top-k {} --top-p {} --min-p {} --repeat-penalty {}", sampling.temperature,
                           sampling.top_k, sampling.top_p, sampling.min_p, sampling.repeat_penalty));
    return true;
  } catch (const Error& error) {
    // The weights can still be measured.
    print_fact("Text", fmt::format("unusable: {}", error.what()));
    return false;
  }
}

void print_memory(const Checkpoint& checkpoint, const Checkpoint* projector, Backends& backends,
                  const StateLayout& layout, const RuntimeOptions& options) {
  const auto print_context = [&](int tokens, uint64_t bytes) {
    print_fact("Context", fmt::format("{} tokens, {} with {} keys and values", tokens, format_bytes(bytes),
                                      kv_type_name(options.kv_type)));
  };
  try {
    const MemoryPlan plan = plan_runtime(checkpoint, backends, options, nullptr, projector);
    backends.adopt(plan);
    const Offload offload = plan.offload.value_or(Offload());
    const char* placement = plan.placement == Placement::packed ? "packed" : "with the rest mapped from the file";
    print_context(plan.context, plan.context_bytes);
    print_fact("Weights", fmt::format("{} in memory, {}", format_bytes(plan.weight_bytes), placement));
    print_fact("Memory",
               fmt::format("{} at most, of {} available",
                           format_bytes(plan.weight_bytes + plan.context_bytes - offload.context_bytes + kWorkingBytes),
                           format_bytes(plan.usable_bytes)));
    if (!plan.offload) return;
    print_fact("Device memory",
               fmt::format("{} at most, of {} available", format_bytes(offload.weight_bytes + offload.context_bytes),
                           format_bytes(offload.usable_bytes)));
  } catch (const Error& error) {
    // That it does not fit is an answer to the question asked.
    if (error.kind() != ErrorKind::out_of_memory) throw;
    const int tokens = round_up(std::max(options.engine.context, 1), kPageTokens);
    print_context(tokens, sequence_bytes(layout, tokens, options.engine.batch_tokens));
    print_fact("Memory", fmt::format("too little: {}", error.what()));
  }
}

void print_summary(const Checkpoint& checkpoint, const RuntimeOptions& options, const ImageOptions& images) {
  print_files(checkpoint);
  Backends backends(options.devices, options.threads);
  const ModelPlan model = plan_model(checkpoint, backends.cpu(), {.kv_type = options.kv_type, .rope = options.rope});
  print_model(model.facts);
  const auto projector =
      print_generation(checkpoint.path) ? print_images(checkpoint.path, backends.cpu(), images) : std::nullopt;
  print_memory(checkpoint, projector ? &*projector : nullptr, backends, model.layout, options);
  print_fact("Back end", backends.model().description());
}

}  // namespace

int inspect_command(CommandLine& line) {
  std::string model;
  bool metadata = false;
  bool tensors = false;
  bool architectures = false;
  RuntimeOptions options;
  ImageOptions images;
  declare_model(line, model);
  line.flag("--metadata", metadata, "List the file's keys and values");
  line.flag("--tensors", tensors, "List the file's tensors");
  line.flag("--architectures", architectures, "List the families that benthic runs");
  declare_runtime_options(line, options);
  declare_images(line, images);
  line.parse();

  if (architectures) {
    print_architectures();
    return 0;
  }
  if (model.empty()) fail(ErrorKind::invalid_argument, "MODEL is missing; see `benthic inspect --help`");
  const Checkpoint checkpoint = open_checkpoint(locate_model(model));
  if (metadata) print_metadata(checkpoint.metadata);
  if (tensors) print_tensors(checkpoint.tensors);
  if (!metadata && !tensors) print_summary(checkpoint, options, images);
  return 0;
}

}  // namespace benthic
