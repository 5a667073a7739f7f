#include "engine/pacer.h"

#include <algorithm>
#include <limits>

namespace benthic {
namespace {

constexpr int kFirstChunk = 16;
constexpr int kSmallestChunk = 4;
// A model whose plain steps are slow already may take this many of them.
constexpr double kUsualSteps = 2.5;
// A token's cost is taken to grow like its depth plus this. Real models grow more slowly, so the error is on the safe
// side.
constexpr double kDepthOffset = 1024;

}  // namespace

int Pacer::allowance(int decodes, int depth) const {
  constexpr int kNoLimit = std::numeric_limits<int>::max();
  if (step_seconds_ <= 0 || decodes == 0) return kNoLimit;
  if (token_seconds_ <= 0) return kFirstChunk;
  const double growth = std::max(1.0, (depth + kDepthOffset) / (depth_ + kDepthOffset));
  const double seconds = std::max(step_seconds_, kUsualSteps * decode_seconds_);
  const double tokens = (seconds / token_seconds_ - decodes) / growth;
  return static_cast<int>(std::clamp<double>(tokens, std::max(kSmallestChunk, decodes / 2), kNoLimit));
}

// A step's fixed cost is spread over its tokens. That overrates small chunks, but repeating it settles on the size
// that takes the time allowed.
void Pacer::record(int decodes, int prompt_tokens, int depth, double seconds) {
  if (prompt_tokens == 0) {
    decode_seconds_ = decode_seconds_ == 0 ? seconds : std::min(seconds, 1.1 * decode_seconds_);
    return;
  }
  token_seconds_ = seconds / (decodes + prompt_tokens);
  depth_ = depth;
}

}  // namespace benthic
