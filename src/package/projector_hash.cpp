#include "package/projector_hash.h"

#include "memory/disk/state_folder.h"
#include "models/vision/identity.h"

namespace benthic {

std::optional<Hash> remembered_projector_hash(const DiskCacheOptions& cache, const Checkpoint& projector,
                                              double settling_seconds) {
  if (cache.budget == uint64_t{0} || projector.files.empty()) return std::nullopt;
  const StateFolder folder(cache.folder.empty() ? default_state_folder() : cache.folder);
  const HashRecord record(projector.files, folder.weights(), hash_projector_layout(projector).hex(), settling_seconds);
  const std::optional<Hash> recalled = record.recall();
  return recalled ? recalled : record.renew([&] { return hash_projector(projector); });
}

}  // namespace benthic
