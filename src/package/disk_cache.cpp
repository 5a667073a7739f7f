#include "package/disk_cache.h"

#include "base/error.h"
#include "base/log.h"
#include "base/system.h"
#include "compute/kv_shapes.h"
#include "memory/disk/disk_tier.h"

namespace benthic {
namespace {

template <class Setting>
void add_optional(Hasher& hasher, const std::optional<Setting>& setting) {
  hasher.add(setting.has_value()).add(setting.value_or(Setting()));
}

// A safetensors model has its settings outside the files of its weights.
void add_metadata(Hasher& hasher, const Metadata& metadata) {
  for (const auto& [key, value] : metadata.entries()) {
    hasher.add_text(key).add(value.type()).add<uint64_t>(value.size());
    if (value.type() != ValueType::string) {
      hasher.add_bytes(value.bytes());
    } else if (!key.starts_with("tokenizer.")) {
      for (const std::string_view text : value.texts()) hasher.add_text(text);
    }
  }
}

std::string describe(const Checkpoint& checkpoint, const ModelOptions& options, bool is_salted) {
  const RopeOverrides& rope = options.rope;
  const bool moves_positions = rope.scaling || rope.factor || rope.base || rope.original_context;
  std::error_code ignored;
  return fmt::format("{} ({}{}{})", std::filesystem::absolute(checkpoint.path, ignored).lexically_normal().string(),
                     kv_type_name(options.kv_type), moves_positions ? ", position flags" : "",
                     is_salted ? ", salted" : "");
}

}  // namespace

std::filesystem::path default_state_folder() { return benthic_cache_folder() / "state"; }

Hash hash_state_settings(const Checkpoint& checkpoint, const ModelOptions& options, std::string_view backend_identity,
                         std::string_view salt) {
  Hasher hasher;
  hasher.add(kNumericsVersion).add_text(backend_identity).add_text(salt).add(options.kv_type);
  add_optional(hasher, options.rope.scaling);
  add_optional(hasher, options.rope.factor);
  add_optional(hasher, options.rope.base);
  add_optional(hasher, options.rope.original_context);
  add_metadata(hasher, checkpoint.metadata);
  add_metadata(hasher, checkpoint.constants);
  for (const Tensor& tensor : checkpoint.tensors) hasher.add_text(tensor.name).add(tensor.type).add(tensor.bytes());
  return hasher.finish();
}

std::unique_ptr<Tier> open_disk_cache(const DiskCacheOptions& cache, const Checkpoint& checkpoint,
                                      const ModelOptions& options, const Backend& backend) {
  if (cache.budget == uint64_t{0} || checkpoint.files.empty()) return nullptr;
  try {
    return std::make_unique<DiskTier>(
        DiskTierOptions{.folder = cache.folder.empty() ? default_state_folder() : cache.folder,
                        .budget = cache.budget,
                        .weights = checkpoint.files,
                        .settings = hash_state_settings(checkpoint, options, backend.identity(), cache.salt),
                        .about = describe(checkpoint, options, !cache.salt.empty()),
                        .threads = backend.threads()});
  } catch (const Error& error) {
    notice("the disk cache is off: {} (BENTHIC_CACHE names another place)", error.what());
    return nullptr;
  }
}

}  // namespace benthic
