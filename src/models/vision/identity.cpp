#include "models/vision/identity.h"

#include <algorithm>
#include <vector>

#include "base/numbers.h"
#include "models/vision/settings.h"

namespace benthic {

Hash hash_projector_layout(const Checkpoint& projector) {
  const VisionSettings vision = read_vision_settings(projector.metadata);
  Hasher hasher;
  hasher.add(vision.heads).add(vision.merge).add(vision.epsilon);
  for (int channel = 0; channel < 3; ++channel) hasher.add(vision.mean[channel]).add(vision.deviation[channel]);
  for (const Tensor& tensor : projector.tensors) hasher.add_text(tensor.name).add(tensor.type).add(tensor.bytes());
  return hasher.finish();
}

Hash hash_projector(const Checkpoint& projector) {
  constexpr uint64_t kReadBytes = 1 << 20;
  Hasher hasher;
  hasher.add(hash_projector_layout(projector));
  std::vector<std::byte> bytes;
  for (const Tensor& tensor : projector.tensors) {
    for (uint64_t offset = 0; offset < tensor.bytes(); offset += bytes.size()) {
      bytes.resize(std::min(round_up(kReadBytes, tensor.row_bytes()), tensor.bytes() - offset));
      tensor.source->read(offset, bytes);
      hasher.add_bytes(bytes);
    }
  }
  return hasher.finish();
}

}  // namespace benthic
