#pragma once

#include <mutex>
#include <span>
#include <string>

#include "agent/mixed_text.h"
#include "benthic/benthic.h"

namespace benthic {

// These throw if an image cannot be read.
MixedText parts_argument(std::span<const benthic_part> parts, bool must_be_utf8 = true);
Image image_argument(const void* file, size_t size, const std::string& name);

}  // namespace benthic

struct benthic_conversation {
  benthic::Conversation copy() const;

  benthic::Conversation value;
  mutable std::mutex mutex;
};
