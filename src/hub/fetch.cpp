#include <algorithm>

#include "base/disk.h"
#include "base/error.h"
#include "base/log.h"
#include "hub/download.h"
#include "hub/hub.h"
#include "hub/local_snapshot.h"
#include "hub/quantized_cache.h"
#include "models/registry.h"
#include "models/vision/settings.h"
#include "package/projector.h"
#include "text/tokenizer.h"

namespace benthic {
namespace {

namespace fs = std::filesystem;

constexpr size_t kFirstHeaderBytes = 64 << 10;
constexpr size_t kLargestHeader = 256 << 20;

// Downloads only as far as the header goes.
Checkpoint read_gguf_header(RemoteRepository& remote, const RemoteFile& file) {
  const std::string origin = fmt::format("{}/{}", remote.name(), file.name);
  std::vector<std::byte> front;
  std::optional<Checkpoint> header;
  size_t next_try = kFirstHeaderBytes;
  remote.stream(file, 0, [&](uint64_t offset, std::span<const std::byte> bytes) {
    front.resize(offset);
    front.insert(front.end(), bytes.begin(), bytes.end());
    if (front.size() < std::min<uint64_t>(next_try, file.size)) return true;
    next_try = front.size() * 3 / 2;
    header = checkpoint_from_gguf_header(front, origin, file.size);
    return !header && front.size() < kLargestHeader;
  });
  if (!header) fail(ErrorKind::malformed, "{} has no whole GGUF header; choose another file", origin);
  return *header;
}

bool is_recipe(const std::string& quant) {
  try {
    find_recipe(quant);
    return true;
  } catch (const Error&) {
    return false;
  }
}

void check_free_space(const fs::path& folder, uint64_t bytes, const std::string& model, const char* variable) {
  const uint64_t free = volume_of(folder).free_bytes;
  if (bytes <= free) return;
  fail(ErrorKind::io,
       "{} needs {} more in {}, but only {} is free; free some space or set {} to a folder on another disk", model,
       format_bytes(bytes), folder.string(), format_bytes(free), variable);
}

// One request for a model by name.
class Fetch {
 public:
  Fetch(const HubSettings& settings, const ModelName& name, const FetchOptions& options)
      : settings_(settings),
        name_(name),
        options_(options),
        cache_(settings, name.repository),
        quantized_(settings.quantized_cache, name.repository) {}

  std::optional<fs::path> from_cache() const {
    const LocalSnapshot local(cache_);
    if (options_.tokenizer_only && local.has_tokenizer) return local.folder;
    const bool has_source = !local.safetensors_files.empty();
    if (name_.quant.empty() && has_source) return local.folder;
    if (const GgufVariant* variant = choose_variant(local.variants, name_.quant))
      return path_of(local.folder, *variant);
    // A QUANT that is no recipe may still be a GGUF file on the hub.
    if (has_source && is_recipe(name_.quant)) return quantize(*local.commit);
    return name_.quant.empty() ? std::nullopt : quantized_.find(name_.quant, std::nullopt);
  }

  fs::path from_hub() {
    remote_.emplace(settings_, name_.repository);
    for (const auto& [name, file] : remote_->files()) names_.insert(name);
    if (options_.tokenizer_only && names_.contains("tokenizer.json")) {
      download_files(settings_files(names_));
      return publish();
    }
    const std::vector<GgufVariant> variants = gguf_variants(names_);
    const GgufVariant* variant = choose_variant(variants, name_.quant);
    if (has_safetensors(names_) && (name_.quant.empty() || variant == nullptr)) return fetch_safetensors();
    if (variant == nullptr) refuse_choice(variants);
    return fetch_gguf(*variant);
  }

 private:
  fs::path fetch_gguf(const GgufVariant& variant) {
    bool may_see = !options_.tokenizer_only;
    for (const std::string& part : variant.parts) {
      if (cache_.holds(remote_->commit(), file(part))) continue;
      // Every part is read, for its tensor types. Only the first has the model's settings.
      const Checkpoint header = read_gguf_header(*remote_, file(part));
      if (part != variant.parts.front()) continue;
      if (!options_.tokenizer_only) check_supported(header);
      may_see = can_see(header.metadata, Tokenizer::from_metadata(header.metadata)) && may_see;
    }
    std::vector<std::string> files = variant.parts;
    // The projector comes first, so a snapshot that has the model has everything.
    if (const auto projector = may_see ? usable_projector() : std::nullopt) files.insert(files.begin(), *projector);
    check_free_space(settings_.hub_cache, missing_bytes(files), name_.text(), "HF_HOME");
    announce(files);
    download_files(files);
    return path_of(publish(), variant);
  }

  // A model whose projector benthic cannot run still reads text.
  std::optional<std::string> usable_projector() {
    std::optional<std::string> name = choose_projector(names_);
    if (!name) return std::nullopt;
    try {
      if (!cache_.holds(remote_->commit(), file(*name)))
        read_vision_settings(read_gguf_header(*remote_, file(*name)).metadata);
      return name;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::network) throw;
      notice("the model will read only text: {}", error.what());
      return std::nullopt;
    }
  }

  fs::path fetch_safetensors() {
    const Recipe* recipe = name_.quant.empty() ? nullptr : &find_recipe(name_.quant);
    check_supported(checkpoint_from_config(remote_->read(file("config.json")), name_.repository + "/config.json"));
    file("tokenizer.json");
    const auto weights = weight_files(names_, [&](const std::string& name) { return remote_->read(file(name)); });
    check_room(weights, recipe);
    // The small files come first, so a snapshot that has the weights has everything.
    download_files(settings_files(names_));
    Tokenizer::from_folder(cache_.snapshot(remote_->commit()));
    announce(weights);
    download_files(weights);
    const fs::path snapshot = publish();
    return recipe == nullptr ? snapshot : quantize(remote_->commit());
  }

  void check_room(const std::vector<std::string>& weights, const Recipe* recipe) const {
    uint64_t needed = missing_bytes(weights) + missing_bytes(settings_files(names_));
    if (recipe != nullptr && !quantized_.find(recipe->name, remote_->commit())) {
      // An estimate, for a source of 16 bits a value. The writer checks the exact size.
      uint64_t result = 0;
      for (const std::string& name : weights) result += bytes_for(recipe->type, file(name).size / 2);
      if (volume_of(settings_.quantized_cache).device == volume_of(settings_.hub_cache).device) {
        needed += result;
      } else {
        check_free_space(settings_.quantized_cache, result, name_.text(), "BENTHIC_CACHE");
      }
    }
    check_free_space(settings_.hub_cache, needed, name_.text(), "HF_HOME");
  }

  uint64_t missing_bytes(const std::vector<std::string>& names) const {
    uint64_t bytes = 0;
    for (const std::string& name : names) bytes += cache_.missing_bytes(remote_->commit(), file(name));
    return bytes;
  }

  void announce(const std::vector<std::string>& names) const {
    if (const uint64_t bytes = missing_bytes(names))
      notice("downloading {} of {}", format_bytes(bytes), name_.repository);
  }

  void download_files(const std::vector<std::string>& names) {
    uint64_t total = 0;
    for (const std::string& name : names) total += file(name).size;
    for (const std::string& name : names) {
      const RemoteFile& next = file(name);
      const uint64_t others = total - next.size - (missing_bytes(names) - missing_bytes({name}));
      download(*remote_, cache_, next, [&](uint64_t bytes) { report("Downloading", others + bytes, total); });
    }
  }

  // Makes the remote's commit the one in use, once it can serve. Files that did not change follow it there.
  fs::path publish() const {
    for (const auto& [name, listed] : remote_->files()) {
      if (cache_.holds(remote_->commit(), listed)) cache_.link(remote_->commit(), listed);
    }
    cache_.set_main_commit(remote_->commit());
    return cache_.snapshot(remote_->commit());
  }

  fs::path quantize(const std::string& commit) const {
    const Recipe& recipe = find_recipe(name_.quant);
    const std::string task = fmt::format("Quantising to {}", recipe.name);
    const auto progress = [&](uint64_t done, uint64_t total) { report(task, done, total); };
    return quantized_.make(recipe, commit, cache_.snapshot(commit), {.progress = progress});
  }

  fs::path path_of(const fs::path& snapshot, const GgufVariant& variant) const {
    if (name_.quant.empty()) notice("using {}:{}", name_.repository, variant.quant);
    return snapshot / variant.parts.front();
  }

  const RemoteFile& file(const std::string& name) const {
    const auto found = remote_->files().find(name);
    if (found != remote_->files().end()) return found->second;
    fail(ErrorKind::not_found, "{} lacks {}, which the model needs; choose another repository", name_.repository, name);
  }

  [[noreturn]] void refuse_choice(const std::vector<GgufVariant>& variants) const {
    if (variants.empty()) {
      fail(ErrorKind::unsupported,
           "{} has neither a GGUF model nor config.json with model.safetensors; choose another repository",
           name_.repository);
    }
    std::string choices;
    for (const GgufVariant& variant : variants) choices += (choices.empty() ? ":" : ", :") + variant.quant;
    const std::string problem = name_.quant.empty() ? "several models" : "no single " + name_.quant;
    fail(ErrorKind::not_found, "{} has {}; end its name with one of {}", name_.repository, problem, choices);
  }

  void report(const std::string& task, uint64_t done, uint64_t total) const {
    if (options_.progress) options_.progress(task, done, total);
  }

  const HubSettings& settings_;
  const ModelName& name_;
  const FetchOptions& options_;
  CachedRepository cache_;
  QuantizedCache quantized_;
  std::optional<RemoteRepository> remote_;
  FileNames names_;  // of the remote's files
};

}  // namespace

fs::path fetch_model(const HubSettings& settings, const ModelName& name, const FetchOptions& options) {
  Fetch fetch(settings, name, options);
  if (!options.update || settings.offline) {
    if (auto path = fetch.from_cache()) return *path;
  }
  if (settings.offline) {
    fail(ErrorKind::not_found,
         "{} is neither a path here nor in the cache, and HF_HUB_OFFLINE is set; unset it to download", name.text());
  }
  return fetch.from_hub();
}

fs::path resolve_model(const std::string& model, const FetchOptions& options) {
  std::error_code problem;
  if (fs::exists(model, problem)) return model;
  if (const auto name = parse_model_name(model)) return fetch_model(hub_settings_from_environment(), *name, options);
  if (problem) fail(ErrorKind::io, "cannot open {}: {}; check the path", model, problem.message());
  fail(ErrorKind::not_found,
       "there is no file or folder '{}'; MODEL is a GGUF file, a safetensors folder or owner/repo[:QUANT]", model);
}

}  // namespace benthic
