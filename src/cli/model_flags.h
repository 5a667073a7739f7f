#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "cli/command_line.h"
#include "package/package.h"
#include "package/runtime.h"

// What the commands that take a model share:
//
//     ModelFlags flags(line);
//     line.option(...);  // the command's own
//     line.parse();
//     const Package package = flags.open();
//     const std::unique_ptr<Runtime> runtime = flags.load(package);

namespace benthic {

// Declares MODEL, as the first argument or after -m.
CommandLine::Option& declare_model(CommandLine& line, std::string& model);

// The local path of a MODEL. One on Hugging Face is first downloaded and quantised, with progress bars, if need be.
// With `update`, the hub is asked for a newer version even if one is cached.
std::filesystem::path locate_model(const std::string& model, bool update = false);
// The same, for open_tokenizer(): it fetches no safetensors weights, and takes any architecture.
std::filesystem::path locate_tokenizer(const std::string& model);

// Declares MODEL and the flags for loading it: -c -t -b -ub -ctk -ctv, positions, memory and -md.
class ModelFlags {
 public:
  // Scoring draws no token and reuses no prompt, so it has no flags for drafts or for the cache.
  enum class Use { generating, scoring };

  explicit ModelFlags(CommandLine& line, Use use = Use::generating);
  ModelFlags(const ModelFlags&) = delete;
  ModelFlags& operator=(const ModelFlags&) = delete;

  Package open() const;
  // Opens and loads the draft model too.
  std::unique_ptr<Runtime> load(const Package& package) const;

  // A command may set other defaults before parse(), and change the values after it.
  std::string model;
  std::string draft_model;
  RuntimeOptions options;
  ImageOptions images{.enabled = false};
};

// The flags of ModelFlags that fill `options`.
void declare_runtime_options(CommandLine& line, RuntimeOptions& options);
// Turns images on, and declares --mmproj and the limits on their tokens.
void declare_images(CommandLine& line, ImageOptions& options);
// Turns the disk cache on, and declares --cache-disk and --cache-salt.
void declare_disk_cache(CommandLine& line, DiskCacheOptions& options);
// $BENTHIC_CACHE_DISK, if it is set.
std::optional<uint64_t> disk_budget_from_environment();
// "f16" or "q8_0".
KvType parse_kv_type(const std::string& text);

}  // namespace benthic
