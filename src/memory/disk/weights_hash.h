#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "memory/disk/hash_record.h"

namespace benthic {

// A hash of all the bytes of a model's files. Each file has a HashRecord.
class WeightsHash {
 public:
  // Looks in `folder` for what is remembered, and reads no weight.
  WeightsHash(const std::vector<std::shared_ptr<const InputFile>>& files, const std::filesystem::path& folder,
              double settling_seconds = kSettlingSeconds);

  // What compute() has to read.
  uint64_t unread_bytes() const;
  // Nothing if it was stopped, or if a file has changed. Throws if one cannot be read.
  std::optional<Hash> compute(const std::stop_token& stop = {}) const;
  // Whether the files are as they were when they were opened.
  bool is_current() const;

 private:
  struct Part {
    std::shared_ptr<const InputFile> file;
    HashRecord record;
    std::optional<Hash> recalled;
  };

  std::vector<Part> parts_;
};

}  // namespace benthic
