#include "engine/image_queue.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.h"
#include "base/system.h"
#include "models/vision/encoder.h"

namespace benthic {
namespace {

const Insert& image_of(const Sequence& sequence) { return *sequence.inserts.awaited(sequence.state.length); }

// How soon an image is ready must tell one tenant nothing about another's.
Hash key_of(const Sequence& sequence) {
  const RequestId owner = sequence.request().use_cache ? RequestId{} : sequence.id;
  return Hasher().add(image_of(sequence).content).add(sequence.history.salt).add(owner).finish();
}

}  // namespace

ImageQueue::ImageQueue(VisionEncoder* encoder, uint64_t kept_bytes) : encoder_(encoder), kept_bytes_(kept_bytes) {}
ImageQueue::~ImageQueue() = default;

void ImageQueue::work(std::span<Sequence* const> sequences, double seconds) {
  Sequence* served = nullptr;
  for (Sequence* sequence : sequences) {
    if (supply_kept(*sequence)) continue;
    if (served == nullptr || (job_ && job_->key == key_of(*sequence) && job_->key != key_of(*served)))
      served = sequence;
  }
  if (served == nullptr) return;
  const double start = seconds_now();
  try {
    advance(*served, seconds);
  } catch (...) {
    job_.reset();
    served->fail(std::current_exception());
  }
  const double spent = seconds_now() - start;
  seconds_ += spent;
  served->result.image_seconds += spent;
  for (Sequence* sequence : sequences) sequence->report_progress();
}

void ImageQueue::clear() {
  kept_.clear();
  job_.reset();
}

bool ImageQueue::supply_kept(Sequence& sequence) {
  const auto found = std::ranges::find(kept_, key_of(sequence), &Kept::key);
  if (found == kept_.end()) return false;
  kept_.splice(kept_.begin(), kept_, found);
  sequence.inserts.supply(sequence.state.length, found->embeddings);
  return true;
}

void ImageQueue::advance(Sequence& sequence, double seconds) {
  const double deadline = seconds_now() + seconds;
  const Insert& image = image_of(sequence);
  const Hash key = key_of(sequence);
  if (!job_ || job_->key != key) job_ = Job{key, std::async(std::launch::async, image.pixels)};
  if (!job_->encoding) {
    const std::chrono::duration<double> patience(seconds);
    if (seconds > 0 && job_->pixels.wait_for(patience) != std::future_status::ready) return;
    std::vector<uint8_t> rgb = job_->pixels.get();
    const size_t side = encoder_->settings().token_pixels();
    if (rgb.size() != 3 * side * side * image.tokens) {
      fail(ErrorKind::invalid_argument, "an image of {} pixels is not {} tokens of {} x {}", rgb.size() / 3,
           image.tokens, side, side);
    }
    job_->encoding = std::make_unique<ImageEncoding>(*encoder_, std::move(rgb), image.columns);
  }

  // It stops when another piece like the last would pass the deadline.
  for (double before = seconds_now(); !job_->encoding->finished();) {
    job_->encoding->advance();
    const double now = seconds_now();
    if (2 * now - std::exchange(before, now) >= deadline) break;
  }
  if (!job_->encoding->finished()) return;
  Embeddings embeddings = std::make_shared<const std::vector<float>>(job_->encoding->result());
  job_.reset();
  ++sequence.result.images_encoded;
  if (sequence.request().use_cache) keep(key, embeddings);
  sequence.inserts.supply(sequence.state.length, std::move(embeddings));
}

void ImageQueue::keep(const Hash& key, Embeddings embeddings) {
  kept_.push_front({key, std::move(embeddings)});
  uint64_t bytes = 0;
  const auto is_beyond = [&](const Kept& kept) {
    return (bytes += kept.embeddings->size() * sizeof(float)) > kept_bytes_;
  };
  kept_.erase(std::ranges::find_if(kept_, is_beyond), kept_.end());
}

}  // namespace benthic
