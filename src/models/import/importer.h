#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/checkpoint.h"
#include "models/settings.h"

namespace benthic {

// Builds the GGUF form of a safetensors checkpoint. It shows a family only the text model: the settings inside
// "text_config", if there is one, and names without their wrappers, such as "embed_tokens.weight",
// "layers.0.mlp.up_proj.weight" and "lm_head.weight". Vision and multi-token-prediction tensors are left out.
class Importer {
 public:
  Importer(const Checkpoint& source, std::string_view architecture);

  const Metadata& config() const { return config_; }
  // With the wrapper's keys, such as the ids of its picture tokens.
  const Metadata& whole_config() const { return source_.metadata; }
  // Gives a key that config.json may leave out the value that transformers would.
  void assume(std::string_view key, Value value);
  // Throws an Error that says that config.json asks for `feature`, which benthic lacks.
  [[noreturn]] void unsupported(std::string_view feature) const;
  // The checkpoint's integer tensors, named like the others.
  const Metadata& constants() const { return constants_; }

  // Sets a key under the architecture's name.
  void set(std::string_view key, Value value) { settings_.set(key, std::move(value)); }
  void set_count(std::string_view key, int count) { set(key, static_cast<uint32_t>(count)); }
  void set_number(std::string_view key, double number) { set(key, static_cast<float>(number)); }
  // Sets `key` to config.json's checked `config_key`, and returns that.
  int copy_count(std::string_view config_key, std::string_view key, int highest = kLargestWidth);
  // What has been set.
  const Metadata& settings() const { return settings_; }
  Dimensions dimensions() const { return read_dimensions(settings_); }

  bool has(std::string_view name) const { return waiting_.contains(name); }
  // Null if it is missing or taken.
  const Tensor* find(std::string_view name) const { return has(name) ? waiting_.find(name)->second : nullptr; }
  // Throws if the tensor is missing. Each can be taken once.
  Tensor take(std::string_view name);
  // Also throws unless it has this shape, contiguous dimension first.
  Tensor take(std::string_view name, const std::vector<int64_t>& shape);
  // Adds a tensor under its GGUF name. Vectors become F32.
  void put(std::string_view name, Tensor tensor);

  // Throws if a tensor was never taken.
  Checkpoint finish();

 private:
  const Checkpoint& source_;
  std::string architecture_;
  Metadata config_;
  Metadata constants_;
  Metadata settings_;
  std::map<std::string, const Tensor*, std::less<>> waiting_;
  std::string wrapper_;  // what the file puts before "layers."
  TensorList tensors_;
};

// Such as "layers.3.mlp.up_proj.weight".
std::string source_tensor(int layer, std::string_view name);

}  // namespace benthic
