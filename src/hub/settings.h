#pragma once

#include <filesystem>
#include <string>

namespace benthic {

struct HubSettings {
  std::string endpoint;  // with no slash at the end
  std::string token;     // may be empty
  bool offline = false;
  bool uses_symlinks = true;              // from snapshots to blobs, or else hard links
  std::filesystem::path hub_cache;        // shared with Hugging Face's own tools
  std::filesystem::path quantized_cache;  // benthic's alone
};

// Reads the variables, and the token file, that huggingface_hub reads.
HubSettings hub_settings_from_environment();

}  // namespace benthic
