#include "hub/download.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "base/disk.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"

namespace benthic {
namespace {

constexpr size_t kReadBytes = 1 << 20;

// The hash that the hub knows a file by.
class FileDigest {
 public:
  explicit FileDigest(const RemoteFile& file) {
    const bool is_git_object = file.hash.size() == 40;
    if (!context_ || EVP_DigestInit_ex(context_.get(), is_git_object ? EVP_sha1() : EVP_sha256(), nullptr) != 1) {
      fail(ErrorKind::unsupported, "this system's OpenSSL cannot compute the hash of {}", file.name);
    }
    if (!is_git_object) return;
    const std::string header = fmt::format("blob {}{}", file.size, '\0');
    add(std::as_bytes(std::span(header)));
  }

  void add(std::span<const std::byte> bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }

  void add(const InputFile& file) {
    std::vector<std::byte> chunk(kReadBytes);
    for (uint64_t offset = 0; offset < file.size(); offset += kReadBytes) {
      const auto part = std::span(chunk).first(std::min<uint64_t>(kReadBytes, file.size() - offset));
      file.read(offset, part);
      add(part);
    }
  }

  std::string finish() {
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
    unsigned size = 0;
    EVP_DigestFinal_ex(context_.get(), digest.data(), &size);
    std::string hex;
    for (const unsigned char byte : std::span(digest).first(size)) hex += fmt::format("{:02x}", byte);
    return hex;
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

// Returns whether the whole has the right hash.
bool complete(RemoteRepository& remote, const RemoteFile& file, GrowingFile& partial,
              const std::function<void(uint64_t)>& progress) {
  FileDigest digest(file);
  digest.add(InputFile(partial.path()));
  remote.stream(file, partial.size(), [&](uint64_t offset, std::span<const std::byte> bytes) {
    if (offset == 0) {
      partial.clear();
      digest = FileDigest(file);
    }
    partial.append(bytes);
    digest.add(bytes);
    progress(partial.size());
    return true;
  });
  return digest.finish() == file.hash;
}

// Backup programs leave out a folder that has this file.
void tag_as_cache(const std::filesystem::path& folder) {
  constexpr std::string_view kTag = "Signature: 8a477f597d28d172789f06886806bc55\n";
  std::error_code problem;
  if (std::filesystem::exists(folder / "CACHEDIR.TAG", problem)) return;
  try {
    AtomicFile tag(folder / "CACHEDIR.TAG");
    tag.write(std::as_bytes(std::span(kTag)));
    tag.commit();
  } catch (const Error&) {
    // In a shared cache, only the repository's own folder may be writable.
    return;
  }
}

void fetch_blob(RemoteRepository& remote, const CachedRepository& cache, const RemoteFile& file,
                const std::function<void(uint64_t)>& progress) {
  make_folders(cache.blob(file).parent_path());
  tag_as_cache(cache.folder().parent_path());
  GrowingFile partial(cache.partial_blob(file));
  if (partial.size() > file.size) partial.clear();
  const bool resumed = partial.size() > 0;
  bool sound = complete(remote, file, partial, progress);
  if (!sound && resumed) {
    notice("the part of {} that was downloaded earlier is damaged; starting again", file.name);
    partial.clear();
    sound = complete(remote, file, partial, progress);
  }
  if (!sound) {
    std::filesystem::remove(partial.path());
    fail(ErrorKind::network, "{} of {} arrived with the wrong hash and was discarded; try again, and check any proxy",
         file.name, remote.name());
  }
  partial.commit_as(cache.blob(file));
}

}  // namespace

void download(RemoteRepository& remote, const CachedRepository& cache, const RemoteFile& file,
              const std::function<void(uint64_t)>& progress) {
  if (cache.holds(remote.commit(), file)) return cache.link(remote.commit(), file);
  if (file.hash.empty()) {
    fail(ErrorKind::not_found, "the hub gives no hash to check {} of {} against; if it is gated, set HF_TOKEN",
         file.name, remote.name());
  }
  const FileLock lock(cache.lock(file),
                      [&] { notice("waiting for another process that is downloading {}", file.name); });
  if (!cache.holds(remote.commit(), file)) fetch_blob(remote, cache, file, progress);
  cache.link(remote.commit(), file);
}

}  // namespace benthic
