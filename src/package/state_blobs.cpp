#include "package/state_blobs.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "memory/disk/state_folder.h"
#include "memory/disk/weights_hash.h"

namespace benthic {
namespace {

constexpr std::array<char, 8> kMagic = {'b', 'e', 'n', 't', 'h', 'i', 'c', 'B'};

// The tokens follow, then the state, then the checksum of all that precedes it.
struct Header {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kBlobVersion;
  uint32_t numerics = kNumericsVersion;
  Hash weights;
  Hash settings;
  uint64_t token_count = 0;
  uint64_t state_bytes = 0;
};
static_assert(sizeof(Header) == 64 && std::has_unique_object_representations_v<Header>);
static_assert(std::endian::native == std::endian::little);

struct Contents {
  Header header;
  std::vector<Token> tokens;
  std::span<const std::byte> state;
};

Contents parse(std::span<const std::byte> blob) {
  if (blob.size() < kMagic.size() || std::memcmp(blob.data(), kMagic.data(), kMagic.size()) != 0) {
    fail(ErrorKind::malformed, "these {} bytes are not a state that benthic saved", blob.size());
  }
  const auto require = [&](bool condition) {
    if (!condition) fail(ErrorKind::malformed, "the saved state ({} bytes) is damaged or cut short", blob.size());
  };
  require(blob.size() >= sizeof(Header) + sizeof(Hash));
  const std::span<const std::byte> covered = blob.first(blob.size() - sizeof(Hash));
  Hash checksum;
  std::memcpy(&checksum, blob.data() + covered.size(), sizeof checksum);
  require(checksum == hash_bytes(covered));

  Header header;
  std::memcpy(&header, blob.data(), sizeof header);
  if (header.version != kBlobVersion) {
    fail(ErrorKind::unsupported, "the saved state has format {}, and this release reads format {}; upgrade benthic",
         header.version, kBlobVersion);
  }
  const std::span<const std::byte> body = covered.subspan(sizeof header);
  require(header.token_count >= 1 && header.token_count <= body.size() / sizeof(Token));
  const size_t token_bytes = header.token_count * sizeof(Token);
  require(header.state_bytes == body.size() - token_bytes);
  std::vector<Token> tokens(header.token_count);
  std::memcpy(tokens.data(), body.data(), token_bytes);
  return {header, std::move(tokens), body.subspan(token_bytes)};
}

[[noreturn]] void fail_as_cancelled() { fail(ErrorKind::cancelled, "the work was cancelled"); }

}  // namespace

StateBlobs::StateBlobs(Runtime& runtime, const Checkpoint& checkpoint, const RuntimeOptions& options)
    : engine_(runtime.engine()),
      vocabulary_size_(runtime.model().facts().vocabulary_size),
      files_(checkpoint.files),
      settings_(hash_state_settings(checkpoint, {.kv_type = options.kv_type, .rope = options.rope},
                                    runtime.backend().identity(), "")) {}

Hash StateBlobs::weights_hash(const std::stop_token& stop) {
  if (const std::lock_guard lock(mutex_); weights_) return *weights_;
  // Unlocked, so that no job waits for another's hashing, where it could not be stopped.
  if (const auto hash = WeightsHash(files_, StateFolder(default_state_folder()).weights()).compute(stop)) {
    const std::lock_guard lock(mutex_);
    return weights_.emplace(*hash);
  }
  if (stop.stop_requested()) fail_as_cancelled();
  fail(ErrorKind::io, "the model's files have changed since it was loaded, so its weights are unknown; load it again");
}

Result StateBlobs::compute(Request request, const Watcher& watcher) {
  request.max_tokens = 0;
  request.on_progress = [&](const Progress& progress) {
    if (watcher.on_progress) watcher.on_progress(progress);
    return !watcher.stop.stop_requested();
  };
  Result result = engine_.generate(std::move(request), watcher.stop);
  if (result.reason == FinishReason::max_tokens) return result;
  engine_.release(result.saved);
  fail_as_cancelled();
}

SavedBlob StateBlobs::save(std::vector<Token> tokens, const Watcher& watcher) {
  Header header{.weights = weights_hash(watcher.stop), .settings = settings_, .token_count = tokens.size()};
  SavedBlob blob{.result = compute({.prompt = tokens, .save_state = true}, watcher)};
  const SavedState state = std::exchange(blob.result.saved, SavedState::none);
  header.state_bytes = engine_.exported_bytes(static_cast<int>(tokens.size()));
  const size_t state_offset = sizeof header + tokens.size() * sizeof(Token);
  const size_t checksum_offset = state_offset + header.state_bytes;
  try {
    blob.bytes.resize(checksum_offset + sizeof(Hash));
    if (!engine_.export_state(state, std::span(blob.bytes).subspan(state_offset, header.state_bytes))) {
      fail(ErrorKind::out_of_memory, "other requests needed the state's memory before it was saved; try again");
    }
  } catch (...) {
    engine_.release(state);
    throw;
  }
  engine_.release(state);

  std::memcpy(blob.bytes.data(), &header, sizeof header);
  std::ranges::copy(std::as_bytes(std::span(tokens)), blob.bytes.data() + sizeof header);
  const Hash checksum = hash_bytes(std::span(blob.bytes).first(checksum_offset));
  std::memcpy(blob.bytes.data() + checksum_offset, &checksum, sizeof checksum);
  return blob;
}

RestoredBlob StateBlobs::restore(std::span<const std::byte> blob, const Watcher& watcher) {
  const auto [header, tokens, state] = parse(blob);
  if (header.weights != weights_hash(watcher.stop)) {
    fail(ErrorKind::invalid_argument, "the state was saved from another model; load the files that it was saved from");
  }
  if (std::ssize(tokens) > engine_.context()) {
    fail(ErrorKind::context_overflow, "the saved state has {} tokens, but the context holds {}; load with a larger one",
         tokens.size(), engine_.context());
  }
  for (const Token token : tokens) {
    if (token >= 0 && token < vocabulary_size_) continue;
    fail(ErrorKind::malformed, "the saved state has the token {}, which this model lacks", token);
  }

  const bool is_usable = header.numerics == kNumericsVersion && header.settings == settings_ &&
                         state.size() == engine_.exported_bytes(static_cast<int>(tokens.size()));
  if (is_usable) engine_.import_state(tokens, state);
  // A hit that costs nothing if the state is in the cache now, and otherwise the way to get it there.
  return {tokens, compute({.prompt = tokens}, watcher)};
}

}  // namespace benthic
