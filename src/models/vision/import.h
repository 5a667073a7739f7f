#pragma once

#include <optional>

#include "formats/checkpoint.h"

namespace benthic {

// The vision encoder of a safetensors checkpoint, in the form of llama.cpp's mmproj file. Nothing if it has no encoder
// of Qwen3-VL's kind. `processor` holds the settings of its image processor. No weight is read until its tensor is.
std::optional<Checkpoint> import_projector(const Checkpoint& checkpoint, const Metadata& processor);

}  // namespace benthic
