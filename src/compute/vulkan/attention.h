#pragma once

#include "compute/vulkan/context.h"

namespace benthic::vulkan {

void attend(Context& context, const Attention& op);

}  // namespace benthic::vulkan
