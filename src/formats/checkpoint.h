#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "formats/metadata.h"
#include "formats/tensor.h"

namespace benthic {

// Tensors in the order in which they were added, with unique names.
class TensorList {
 public:
  // Returns false, and adds nothing, if the name is taken.
  bool add(Tensor tensor);
  const Tensor* find(std::string_view name) const;

  size_t size() const { return tensors_.size(); }
  bool empty() const { return tensors_.empty(); }
  const Tensor& operator[](size_t index) const { return tensors_[index]; }
  std::vector<Tensor>::const_iterator begin() const { return tensors_.begin(); }
  std::vector<Tensor>::const_iterator end() const { return tensors_.end(); }

 private:
  std::vector<Tensor> tensors_;
  std::map<std::string, size_t, std::less<>> indices_;
};

// A model's settings and weights, whichever files hold them. Copies share the files and the bytes.
struct Checkpoint {
  // Whose names, keys and layout it has. Shapes list the contiguous dimension first in both.
  enum class Format { gguf, safetensors };

  Format format = Format::gguf;
  std::filesystem::path path;  // the file or folder that was opened; errors name it
  Metadata metadata;           // GGUF's keys, or config.json as metadata_from_json() gives it
  TensorList tensors;
  // The small integer tensors of safetensors files, such as hash constants, as arrays under their names.
  Metadata constants;
  // The files that hold the weights, in order; none if only a header was read.
  std::vector<std::shared_ptr<const InputFile>> files;

  // Throws if there is no such tensor.
  const Tensor& tensor(std::string_view name) const;
  // Also throws unless it has this shape. Trailing dimensions of 1 are ignored.
  const Tensor& tensor(std::string_view name, const std::vector<int64_t>& shape) const;
  uint64_t tensor_bytes() const;
  uint64_t parameters() const;
};

// Opens a GGUF file, any part of a split one, a safetensors folder, or a file in such a folder. Reads only the headers.
Checkpoint open_checkpoint(const std::filesystem::path& path);

// For a look before a download. These checkpoints' tensors, if any, cannot be read.

// `front` is the start of a file of `file_bytes` bytes, if that is known. Returns nothing if the header goes on beyond
// `front`. Of a split file it gives only the one part's tensors.
std::optional<Checkpoint> checkpoint_from_gguf_header(std::span<const std::byte> front, std::string origin,
                                                      std::optional<uint64_t> file_bytes = std::nullopt);
// `json` is the text of config.json.
Checkpoint checkpoint_from_config(std::string_view json, std::string origin);

// Every part's name, given one such as "model-00002-of-00004.gguf". Any other name is returned alone.
std::vector<std::string> split_file_names(std::string_view name);

}  // namespace benthic
