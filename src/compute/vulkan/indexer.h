#pragma once

// The index keys of a sparse layer, and the choice of blocks by them.

#include "compute/vulkan/recurrence.h"

namespace benthic::vulkan {

void store_index_keys(Context& context, Recurrence& recurrence, const IndexKeys& op);
void select_blocks(Context& context, const Rows& queries, const KvStore& store, const Rows& selection);

}  // namespace benthic::vulkan
