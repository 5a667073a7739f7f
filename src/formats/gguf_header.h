#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/readers.h"

namespace benthic {

struct GgufHeader {
  Metadata metadata;
  std::vector<StoredTensor> tensors;
  uint64_t data_start = 0;
};

// `front` is the start of a file of at most `file_bytes`. Returns nothing if the header goes on beyond `front`.
std::optional<GgufHeader> parse_gguf_header(std::span<const std::byte> front, uint64_t file_bytes,
                                            const std::string& origin);

}  // namespace benthic
