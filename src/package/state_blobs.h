#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "base/hash.h"
#include "package/runtime.h"

// A sequence's state as bytes that an application can keep. docs/cache.md describes the format.

namespace benthic {

inline constexpr uint32_t kBlobVersion = 1;

struct SavedBlob {
  std::vector<std::byte> bytes;
  Result result;  // of computing the tokens
};

struct RestoredBlob {
  std::vector<Token> tokens;
  Result result;  // its `computed` is 0 if the stored state was used
};

// Saves and restores for one loaded model. Any thread may use it.
class StateBlobs {
 public:
  struct Watcher {
    std::function<void(const Progress&)> on_progress;  // on the thread that steps the engine
    std::stop_token stop;                              // the work then throws ErrorKind::cancelled
  };

  // The checkpoint and the options are those that the runtime was made from. The runtime must outlive this.
  StateBlobs(Runtime& runtime, const Checkpoint& checkpoint, const RuntimeOptions& options);

  // Computes what the cache lacks of the tokens.
  SavedBlob save(std::vector<Token> tokens, const Watcher& watcher = {});
  // Leaves the state in the cache. State from other arithmetic or settings is computed anew from the blob's tokens.
  // Throws, with nothing changed, if the blob is damaged, is of other weights or is too long for the context.
  RestoredBlob restore(std::span<const std::byte> blob, const Watcher& watcher = {});

 private:
  Hash weights_hash(const std::stop_token& stop);
  Result compute(Request request, const Watcher& watcher);

  Engine& engine_;
  const int vocabulary_size_;
  const std::vector<std::shared_ptr<const InputFile>> files_;
  const Hash settings_;
  std::mutex mutex_;
  std::optional<Hash> weights_;
};

}  // namespace benthic
