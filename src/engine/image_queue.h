#pragma once

#include <cstdint>
#include <future>
#include <list>
#include <memory>
#include <optional>
#include <span>

#include "engine/sequence.h"

namespace benthic {

class ImageEncoding;

// Encodes the images that sequences have reached, one at a time and a slice in each step. It keeps the latest results,
// for an image that comes again in another place.
class ImageQueue {
 public:
  // `encoder` may be null, if no sequence has an image.
  ImageQueue(VisionEncoder* encoder, uint64_t kept_bytes);
  ~ImageQueue();

  // Works for about this long, and at least for one piece. The sequences each await an image, and the oldest is first.
  void work(std::span<Sequence* const> sequences, double seconds);
  // An image that a sequence still awaits starts again.
  void clear();
  double seconds() const { return seconds_; }

 private:
  struct Kept {
    Hash key;
    Embeddings embeddings;
  };
  // It outlives a cancelled request until another image is wanted, so that a retry goes on with it.
  struct Job {
    Hash key;
    std::future<std::vector<uint8_t>> pixels;
    std::unique_ptr<ImageEncoding> encoding;
  };

  bool supply_kept(Sequence& sequence);
  void advance(Sequence& sequence, double seconds);
  void keep(const Hash& key, Embeddings embeddings);

  VisionEncoder* encoder_;
  uint64_t kept_bytes_;
  std::list<Kept> kept_;  // the latest first
  std::optional<Job> job_;
  double seconds_ = 0;
};

}  // namespace benthic
