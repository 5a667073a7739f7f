#pragma once

#include "compute/vulkan/context.h"

namespace benthic::vulkan {

void mix_experts(Context& context, const Mixture& op);

}  // namespace benthic::vulkan
