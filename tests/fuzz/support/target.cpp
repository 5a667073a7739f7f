#include "fuzz/support/target.h"

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "base/hash.h"
#include "base/log.h"
#include "support/temporary_folder.h"

namespace benthic::fuzz {

void require(bool holds, std::string_view property) {
  if (holds) return;
  fmt::print(stderr, "this does not hold: {}\n", property);
  std::abort();
}

std::vector<std::string_view> parts_of(std::string_view input, size_t count) {
  constexpr std::string_view kSeparator = "\n----\n";
  std::vector<std::string_view> parts;
  while (parts.size() + 1 < count) {
    parts.push_back(input.substr(0, input.find(kSeparator)));
    input.remove_prefix(std::min(input.size(), parts.back().size() + kSeparator.size()));
  }
  parts.push_back(input);
  return parts;
}

uint64_t seed_of(std::string_view input) { return hash_bytes(std::as_bytes(std::span(input))).low; }

const std::filesystem::path& scratch_folder() {
  static const TemporaryFolder folder;
  return folder.path();
}

std::filesystem::path write_scratch_file(const std::filesystem::path& name, std::string_view bytes, uint64_t size) {
  std::filesystem::path path = scratch_folder() / name;
  // Emptying a file in place would make some file systems write it to the disk.
  std::filesystem::remove(path);
  require(std::ofstream(path, std::ios::binary).write(bytes.data(), std::ssize(bytes)).flush().good(),
          "the scratch folder can be written");
  if (size > bytes.size()) std::filesystem::resize_file(path, size);
  return path;
}

}  // namespace benthic::fuzz

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  benthic::set_notice_sink([](std::string_view) {});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  benthic::fuzz::try_input({data, size});
  return 0;
}
