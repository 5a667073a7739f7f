#pragma once

#include <optional>

#include "memory/disk/hash_record.h"
#include "package/disk_cache.h"

namespace benthic {

// hash_projector(), which the disk cache remembers for as long as the files stay as they are. Nothing if the cache is
// off.
std::optional<Hash> remembered_projector_hash(const DiskCacheOptions& cache, const Checkpoint& projector,
                                              double settling_seconds = kSettlingSeconds);

}  // namespace benthic
