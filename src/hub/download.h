#pragma once

#include <cstdint>
#include <functional>

#include "hub/cache.h"
#include "hub/client.h"

namespace benthic {

// Brings a file into the snapshot of the remote's commit, going on from an earlier attempt. It appears there only once
// its hash is right. `progress` is given how many of its bytes are on the disk.
void download(RemoteRepository& remote, const CachedRepository& cache, const RemoteFile& file,
              const std::function<void(uint64_t bytes)>& progress);

}  // namespace benthic
