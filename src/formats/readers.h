#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "formats/checkpoint.h"

// The two readers behind open_checkpoint(), and what they share.

namespace benthic {

inline constexpr std::string_view kGgufMagic = "GGUF";
inline constexpr uint32_t kGgufArrayType = 9;
inline constexpr uint64_t kGgufAlignment = 32;  // unless general.alignment gives another
inline constexpr size_t kGgufMostDimensions = 4;

Checkpoint open_gguf(const std::filesystem::path& path);
Checkpoint open_safetensors(const std::filesystem::path& path);

// A tensor as a header describes it.
struct StoredTensor {
  Tensor tensor;  // without a source
  uint64_t offset = 0;
};

// The number of values. Throws if a dimension is below one, or if the product is beyond any file.
uint64_t checked_value_count(std::span<const int64_t> shape, std::string_view name, std::string_view origin);

// Checks that the tensors lie within the file from `data_start` on, apart from each other, and have new names.
// Without a `file`, reading them throws.
void add_stored_tensors(std::vector<StoredTensor> stored, uint64_t data_start, uint64_t file_bytes,
                        const std::shared_ptr<const InputFile>& file, std::string_view origin, TensorList& out);

// Throws if the first bytes show what the file is instead of a model, such as a Git LFS pointer.
void refuse_known_impostors(std::span<const std::byte> front, std::string_view origin);

}  // namespace benthic
