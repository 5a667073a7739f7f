#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "base/hash.h"

namespace benthic {

// The coarsest file times in use are FAT's, with steps of two seconds.
inline constexpr double kSettlingSeconds = 2.5;

// A hash of what some files hold, remembered on disk with their inodes, sizes and times.
class HashRecord {
 public:
  // `part` tells apart the hashes of different parts of the same files, and is empty for all their bytes.
  HashRecord(std::vector<std::shared_ptr<const InputFile>> files, const std::filesystem::path& folder,
             std::string_view part = {}, double settling_seconds = kSettlingSeconds);

  // Nothing if there is no sound record of the files as they were when they were opened.
  std::optional<Hash> recall() const;
  // Returns what `hash` gives. That is remembered unless a file has changed since it was opened, or so shortly before
  // that another change might leave its times the same.
  std::optional<Hash> renew(const std::function<std::optional<Hash>()>& hash) const;
  // Whether the files are as they were when they were opened.
  bool is_current() const;

 private:
  Hash seal_of(const Hash& contents) const;
  void write(const Hash& contents) const;

  std::vector<std::shared_ptr<const InputFile>> files_;
  std::filesystem::path path_;
  double settling_seconds_;
};

}  // namespace benthic
