// Edits to a saved state: of pages with a window, or of recurrent state and sparse attention.

#include <cstdlib>

#include "fuzz/support/edits.h"
#include "fuzz/support/target.h"
#include "package/state_blobs.h"

namespace benthic::fuzz {
namespace {

// From the table in docs/cache.md.
constexpr size_t kTokenCountAt = 48;
constexpr size_t kStateBytesAt = 56;
constexpr size_t kTokensAt = 64;

const std::vector<Token> kTokens{5, 6, 7};
const RuntimeOptions kOptions{.threads = 1, .engine = {.context = kPageTokens, .memory_budget = 16 << 20}};

class Subject {
 public:
  explicit Subject(const std::string& fixture)
      : package_(open_package("tests/fixtures/models/" + fixture)),
        runtime_(package_, kOptions),
        blobs_(runtime_, package_.checkpoint, kOptions) {
    const std::vector<std::byte> bytes = blobs_.save(kTokens).bytes;
    sound_.assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }

  void try_edits(std::string_view edits) {
    const int repairs = take<uint8_t>(edits) % 4;
    std::string blob = edited(sound_, edits, kTokensAt + kTokens.size() * sizeof(Token));
    if (repairs > 0 && blob.size() >= kTokensAt + sizeof(Hash)) repair(blob, repairs > 1);

    Engine& engine = runtime_.engine();
    engine.clear_cache();
    const uint64_t used = engine.stats().used_bytes;
    std::vector<Token> tokens;
    if (!succeeds([&] { tokens = blobs_.restore(std::as_bytes(std::span(blob))).tokens; })) {
      require(blob != sound_, "a sound blob is restored");
      require(engine.stats().used_bytes == used, "a refused blob leaves nothing behind");
      return;
    }
    require(repairs > 0 || blob == sound_, "a damaged blob is refused");
    tokens.push_back(8);
    succeeds([&] { engine.generate({.prompt = tokens, .sampling = {.temperature = 1}, .max_tokens = 1}); });
  }

 private:
  static void repair(std::string& blob, bool also_sizes) {
    const size_t covered = blob.size() - sizeof(Hash);
    std::string_view count = std::string_view(blob).substr(kTokenCountAt);
    if (also_sizes) put(blob, kStateBytesAt, uint64_t{covered - kTokensAt - take<uint64_t>(count) * sizeof(Token)});
    put(blob, covered, hash_of(std::string_view(blob).substr(0, covered)));
  }

  Package package_;
  Runtime runtime_;
  StateBlobs blobs_;
  std::string sound_;
};

}  // namespace

void try_input(std::string_view input) {
  // The hash of the weights is remembered there.
  setenv("BENTHIC_CACHE", scratch_folder().c_str(), 1);
  static Subject subjects[] = {Subject("gemma3"), Subject("qwen4exp")};
  subjects[take<uint8_t>(input) % std::size(subjects)].try_edits(input);
}

}  // namespace benthic::fuzz
