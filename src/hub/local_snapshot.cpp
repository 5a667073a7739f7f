#include "hub/local_snapshot.h"

#include "base/error.h"
#include "base/file.h"

namespace benthic {

LocalSnapshot::LocalSnapshot(const CachedRepository& cache) : commit(cache.main_commit()) {
  if (!commit) return;
  folder = cache.snapshot(*commit);
  const FileNames names = cache.files(*commit);
  variants = gguf_variants(names);
  std::erase_if(variants, [&](const GgufVariant& variant) { return !has_all(names, variant.parts); });
  has_tokenizer = names.contains("tokenizer.json");
  if (!has_tokenizer || !has_safetensors(names)) return;

  try {
    const auto weights = weight_files(names, [&](const std::string& name) { return read_file(folder / name); });
    if (!has_all(names, weights)) return;
    safetensors_files = settings_files(names);
    safetensors_files.insert(safetensors_files.end(), weights.begin(), weights.end());
  } catch (const Error&) {
    // An index that cannot be read leaves the model incomplete; a download will fetch it again or say what is wrong.
    safetensors_files.clear();
  }
}

}  // namespace benthic
