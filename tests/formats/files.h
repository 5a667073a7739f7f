#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/tensor.h"
#include "support/errors.h"

#define EXPECT_REFUSED(statement, words) EXPECT_PRED_FORMAT2(testing::IsSubstring, words, error_of([&] { statement; }))

// Builds files byte by byte from the formats' specifications, without the code under test.

namespace benthic {

template <class Number>
std::string raw(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

inline std::string gguf_string(std::string_view text) { return raw<uint64_t>(text.size()) + std::string(text); }

inline std::string gguf_key(std::string_view key, uint32_t type, const std::string& value) {
  return gguf_string(key) + raw(type) + value;
}

inline std::string gguf_tensor(std::string_view name, const std::vector<uint64_t>& shape, uint32_t type = 0,
                               uint64_t offset = 0) {
  std::string bytes = gguf_string(name) + raw<uint32_t>(shape.size());
  for (const uint64_t size : shape) bytes += raw(size);
  return bytes + raw(type) + raw(offset);
}

inline std::string gguf_header(const std::vector<std::string>& keys, const std::vector<std::string>& tensors) {
  std::string bytes = "GGUF" + raw<uint32_t>(3) + raw<uint64_t>(tensors.size()) + raw<uint64_t>(keys.size());
  for (const std::string& key : keys) bytes += key;
  for (const std::string& tensor : tensors) bytes += tensor;
  return bytes;
}

inline std::string gguf_file(const std::vector<std::string>& keys, const std::vector<std::string>& tensors = {},
                             const std::string& data = std::string(256, '\0')) {
  std::string bytes = gguf_header(keys, tensors);
  bytes.resize((bytes.size() + 31) / 32 * 32);
  return bytes + data;
}

inline std::string safetensors_file(std::string_view json, const std::string& data) { return gguf_string(json) + data; }

inline std::filesystem::path save(const std::filesystem::path& path, std::string_view bytes) {
  std::filesystem::remove(path);  // overwriting makes some file systems wait for the disk
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

inline std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

inline Tensor float_tensor(std::string name, std::vector<int64_t> shape, const std::vector<float>& values) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
  return tensor_in_memory(std::move(name), TensorType::f32, std::move(shape), {bytes.begin(), bytes.end()});
}

}  // namespace benthic
