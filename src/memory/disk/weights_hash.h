#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "base/file.h"
#include "base/hash.h"

namespace benthic {

// The coarsest file times in use are FAT's, with steps of two seconds.
inline constexpr double kSettlingSeconds = 2.5;

// A hash of all the bytes of a model's files. Each file's is remembered with its inode, size and times, unless it
// changed so lately that another change might leave those the same.
class WeightsHash {
 public:
  // Looks in `folder` for what is remembered, and reads no weight.
  WeightsHash(std::vector<std::shared_ptr<const InputFile>> files, std::filesystem::path folder,
              double settling_seconds = kSettlingSeconds);

  // What compute() has to read.
  uint64_t unread_bytes() const;
  // Nothing if it was stopped, or if a file has changed. Throws if one cannot be read.
  std::optional<Hash> compute(const std::stop_token& stop = {}) const;
  // Whether the files are as they were when they were opened.
  bool is_current() const;

 private:
  std::filesystem::path record_path(const InputFile& file) const;
  std::optional<Hash> recall(const InputFile& file) const;
  void remember(const InputFile& file, const Hash& hash) const;

  std::vector<std::shared_ptr<const InputFile>> files_;
  std::filesystem::path folder_;
  double settling_seconds_;
  std::vector<std::optional<Hash>> recalled_;
};

}  // namespace benthic
