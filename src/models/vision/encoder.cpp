#include "models/vision/encoder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/numbers.h"
#include "models/vision/identity.h"

namespace benthic {
namespace {

constexpr int kHeadUnit = 16;

// Enough that reading the weights is cheap beside the arithmetic, and few enough for a fraction of a second.
int piece_tokens(int threads) { return std::clamp(24 * threads, 48, 384); }

}  // namespace

VisionEncoder::VisionEncoder(const Checkpoint& projector, Backend& backend, std::optional<Hash> identity)
    : backend_(backend),
      vision_(read_vision_settings(projector.metadata)),
      weights_(projector, vision_, backend, WeightLoader::Mode::load),
      identity_(Hasher().add(identity ? *identity : hash_projector(projector)).add_text(backend.identity()).finish()),
      scratch_(backend) {}

uint64_t VisionEncoder::plan(const Checkpoint& projector, Backend& backend) {
  return VisionWeights(projector, read_vision_settings(projector.metadata), backend, WeightLoader::Mode::plan).bytes;
}

ImageEncoding::ImageEncoding(VisionEncoder& encoder, std::vector<uint8_t> rgb, int columns)
    : backend_(encoder.backend_),
      vision_(encoder.vision_),
      weights_(encoder.weights_),
      scratch_(encoder.scratch_),
      patches_(vision_, std::move(rgb), columns),
      piece_(piece_tokens(backend_.threads()) * vision_.token_patches()),
      head_size_(round_up(vision_.head_size(), kHeadUnit)),
      residual_(allocate(patches_.count(), vision_.hidden)),
      angles_(allocate(patches_.count(), vision_.head_size())),
      queries_(allocate(patches_.count(), vision_.heads * head_size_)),
      padded_(allocate(piece_, 3 * vision_.heads * head_size_)),
      output_(allocate(patches_.count() / vision_.token_patches(), vision_.output_width())),
      store_{.shape = {.heads = vision_.heads, .head_size = head_size_}},
      pages_(divide_up(patches_.count(), kPageTokens)) {
  std::iota(pages_.begin(), pages_.end(), 0);
  store_.page_bytes = backend_.page_bytes(store_.shape);
  store_.pool = buffers_.emplace_back(backend_.allocate_pool(store_.page_bytes, pages_.size(), {})).get();
}

Rows ImageEncoding::allocate(int count, int width) {
  buffers_.push_back(backend_.allocate(sizeof(float) * count * width));
  return {buffers_.back().get(), 0, count, width, width};
}

Rows ImageEncoding::apply(const VisionWeights::Linear& linear, Rows in) {
  const Rows out = scratch_.take(in.count, linear.matrix->rows);
  backend_.matmul(in, {{linear.matrix, out}});
  backend_.add(out, linear.bias.repeated(out.count), out);
  return out;
}

Rows ImageEncoding::apply(const VisionWeights::Norm& norm, Rows in) {
  const Rows out = scratch_.take(in.count, in.width);
  const int parts = in.width / norm.weight.width;
  backend_.layer_norm(in.split(parts), norm.weight, norm.bias, vision_.epsilon, out.split(parts));
  return out;
}

Rows ImageEncoding::apply(const VisionWeights::Perceptron& perceptron, Activation activation, Rows in) {
  const Rows inner = apply(perceptron.up, apply(perceptron.norm, in));
  backend_.activate(activation, inner, {}, inner);
  return apply(perceptron.down, inner);
}

template <class Fill>
void ImageEncoding::upload(Rows rows, const Fill& fill) {
  const std::span<float> values = scratch_.staging(static_cast<size_t>(rows.count) * rows.width);
  fill(values);
  backend_.upload(*rows.buffer, rows.offset * sizeof(float), std::as_bytes(values));
}

void ImageEncoding::embed(int first, int count) {
  const Rows pixels = scratch_.take(count, weights_.patch_embedding.matrix->columns);
  const Rows residual = residual_.slice(first, count);
  upload(pixels, [&](std::span<float> out) { patches_.pixels(first, out); });
  upload(residual, [&](std::span<float> out) { patches_.positions(first, weights_.positions, out); });
  upload(angles_.slice(first, count), [&](std::span<float> out) { patches_.angles(first, out); });
  backend_.add(residual, apply(weights_.patch_embedding, pixels), residual);
}

void ImageEncoding::remember(int first, int count) {
  const VisionWeights::Block& block = weights_.blocks[layer_];
  const Rows projected = apply(block.queries_keys_values, apply(block.attention_norm, residual_.slice(first, count)));
  const Rows all = padded_.slice(0, count);
  const int width = queries_.width;
  backend_.copy(projected.split(3 * vision_.heads), all.split(3 * vision_.heads).columns(0, vision_.head_size()));
  backend_.rope(all.columns(0, 2 * width), head_size_, angles_.slice(first, count), RopePairs::halves);
  backend_.copy(all.columns(0, width), queries_.slice(first, count));
  backend_.store_kv(all.columns(width, width), all.columns(2 * width, width), store_);
}

void ImageEncoding::recall(int first, int count) {
  const VisionWeights::Block& block = weights_.blocks[layer_];
  const Rows residual = residual_.slice(first, count);
  const Rows padded = scratch_.take(count, queries_.width);
  const Rows attended = scratch_.take(count, vision_.hidden);
  backend_.attend({.queries = queries_.slice(first, count),
                   .store = store_,
                   .scale = static_cast<float>(1 / std::sqrt(vision_.head_size())),
                   .all_keys = patches_.count(),
                   .out = padded});
  backend_.copy(padded.split(vision_.heads).columns(0, vision_.head_size()), attended.split(vision_.heads));
  backend_.add(residual, apply(block.output, attended), residual);
  backend_.add(residual, apply(block.feed_forward, Activation::gelu_tanh, residual), residual);
  if (block.deepstack) merge(*block.deepstack, first, count, 1 + taps_done_);
  if (layer_ + 1 == vision_.layers) merge(weights_.merger, first, count, 0);
}

void ImageEncoding::merge(const VisionWeights::Perceptron& merger, int first, int count, int slice) {
  const int each = vision_.token_patches();
  const int width = each * vision_.hidden;
  const Rows tokens = Rows{residual_.buffer, 0, output_.count, width, width}.slice(first / each, count / each);
  const Rows out = output_.slice(first / each, count / each).columns(slice * vision_.text_hidden, vision_.text_hidden);
  backend_.copy(apply(merger, Activation::gelu, tokens), out);
}

void ImageEncoding::advance() {
  const int count = std::min(piece_, patches_.count() - next_);
  const std::span<const int32_t> pages = pages_;
  const Run run{.start = next_, .count = count, .pages = {&pages, 1}};
  scratch_.reset();
  backend_.begin_step({&run, 1});
  if (layer_ == 0 && !recalling_) embed(next_, count);
  recalling_ ? recall(next_, count) : remember(next_, count);
  backend_.finish();

  next_ = (next_ + count) % patches_.count();
  if (next_ > 0) return;
  if (recalling_ && weights_.blocks[layer_++].deepstack) ++taps_done_;
  recalling_ = !recalling_;
}

std::vector<float> ImageEncoding::result() {
  std::vector<float> values(static_cast<size_t>(output_.count) * output_.width);
  backend_.download(*output_.buffer, 0, std::as_writable_bytes(std::span(values)));
  backend_.finish();
  return values;
}

}  // namespace benthic
