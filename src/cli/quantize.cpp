#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/system.h"
#include "cli/model_flags.h"
#include "cli/progress_bar.h"
#include "formats/gguf_writer.h"
#include "models/quantize.h"

namespace benthic {
namespace {

// Runs before the model is fetched. An older GGUF file is replaced; anything else there is probably a slip.
void check_output(const std::filesystem::path& output, const std::string& model) {
  std::error_code ignored;
  if (std::filesystem::equivalent(output, model, ignored)) {
    fail(ErrorKind::invalid_argument, "the output {} is the input; choose another path", output.string());
  }
  const AtomicFile must_be_writable(output);
  if (!std::filesystem::exists(output, ignored)) return;

  const InputFile existing(output);
  std::string magic(std::min<uint64_t>(existing.size(), 4), '\0');
  existing.read(0, std::as_writable_bytes(std::span(magic)));
  if (!magic.empty() && magic != "GGUF") {
    fail(ErrorKind::invalid_argument, "the output {} exists and is not a GGUF file; remove it or choose another path",
         output.string());
  }
}

}  // namespace

int quantize_command(CommandLine& line) {
  std::string model;
  std::filesystem::path output;
  std::string type;
  WriteOptions options;
  declare_model(line, model).required();
  line.option("OUTPUT,-o,--output", output, "The GGUF file to write").required();
  line.option("TYPE,--type", type, "One of " + recipe_names()).required();
  line.option("-t,--threads", options.threads, "Threads (default: one per usable core)").range(-1, kMostThreads);
  line.parse();
  options.threads = std::max(options.threads, 0);  // llama.cpp writes the default as -1

  const Recipe& recipe = find_recipe(type);
  check_output(output, model);
  const double start = seconds_now();
  const Package package = open_package(locate_model(model));
  const Checkpoint result = quantized_model(gguf_checkpoint(package), recipe);
  // It comes first, so that a model which is there can see.
  if (package.projector) {
    const std::filesystem::path path = projector_beside(output);
    const Checkpoint projector = quantized_projector(*package.projector, recipe);
    check_output(path, model);
    write_gguf(projector, path, options);
    notice("wrote the vision encoder to {}: {}", path.string(), format_bytes(gguf_bytes(projector)));
  }

  ProgressBar bar(fmt::format("quantising to {}", recipe.name), ProgressUnit::bytes);
  options.progress = [&](uint64_t written, uint64_t total) { bar.update(written, total); };
  write_gguf(result, output, options);
  bar.finish();
  const double bits = 8.0 * static_cast<double>(result.tensor_bytes()) / static_cast<double>(result.parameters());
  notice("wrote {} in {}: {}, {:.2f} bits a weight", output.string(), format_duration(seconds_now() - start),
         format_bytes(gguf_bytes(result)), bits);
  return 0;
}

}  // namespace benthic
