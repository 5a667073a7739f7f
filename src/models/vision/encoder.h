#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/hash.h"
#include "models/scratch.h"
#include "models/vision/patches.h"
#include "models/vision/weights.h"

namespace benthic {

// Qwen3-VL's vision transformer, which turns an image into input embeddings. One thread at a time, as for its back end.
class VisionEncoder {
 public:
  // `projector` has the form of an mmproj file. The back end must outlive the encoder; the checkpoint need not.
  // A caller that knows hash_projector() spares it a second reading of the weights.
  VisionEncoder(const Checkpoint& projector, Backend& backend, std::optional<Hash> identity = std::nullopt);
  // Checks every setting and shape, and reads no weight. Returns the memory that the weights would take.
  static uint64_t plan(const Checkpoint& projector, Backend& backend);

  const VisionSettings& settings() const { return vision_; }
  // Of the settings and every byte of the weights.
  Hash identity() const { return identity_; }

 private:
  friend class ImageEncoding;

  Backend& backend_;
  VisionSettings vision_;
  VisionWeights weights_;
  Hash identity_;
  Scratch scratch_;
};

// One image on its way through the encoder. It goes in short pieces, between which the back end is free for other
// steps. Their size changes no bit. It holds a few rows for each patch, and no table of scores.
class ImageEncoding {
 public:
  // `rgb` is an image of whole tokens, `columns` in each row.
  ImageEncoding(VisionEncoder& encoder, std::vector<uint8_t> rgb, int columns);

  bool finished() const { return layer_ == vision_.layers; }
  // Computes the next piece.
  void advance();
  // Once finished: [tokens, VisionSettings::output_width()].
  std::vector<float> result();

 private:
  Rows allocate(int count, int width);
  Rows apply(const VisionWeights::Linear& linear, Rows in);
  Rows apply(const VisionWeights::Norm& norm, Rows in);
  Rows apply(const VisionWeights::Perceptron& perceptron, Activation activation, Rows in);
  template <class Fill>
  void upload(Rows rows, const Fill& fill);
  void embed(int first, int count);
  void remember(int first, int count);
  void recall(int first, int count);
  void merge(const VisionWeights::Perceptron& merger, int first, int count, int slice);

  Backend& backend_;
  const VisionSettings& vision_;
  const VisionWeights& weights_;
  Scratch& scratch_;
  const Patches patches_;
  const int piece_;      // patches at a time
  const int head_size_;  // with zeros up to what attention needs

  std::vector<std::unique_ptr<Buffer>> buffers_;
  Rows residual_;  // [patches, hidden]
  Rows angles_;    // [patches, the head size without zeros]
  Rows queries_;   // [patches, heads * head_size_]
  Rows padded_;    // [piece_, 3 * heads * head_size_]
  Rows output_;    // [tokens, output_width]
  KvStore store_;  // of the present layer
  std::vector<int32_t> pages_;

  // A layer stores every patch's keys and values in one pass, and attends to them in a second.
  int layer_ = 0;
  bool recalling_ = false;
  int next_ = 0;
  int taps_done_ = 0;
};

}  // namespace benthic
