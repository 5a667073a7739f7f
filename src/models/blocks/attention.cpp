#include "models/blocks/attention.h"

#include <cmath>
#include <vector>

#include "base/error.h"

namespace benthic {
namespace {

void append(std::vector<float>& values, const std::vector<float>& more, int times = 1) {
  for (int time = 0; time < times; ++time) values.insert(values.end(), more.begin(), more.end());
}

}  // namespace

SelfAttention::SelfAttention(Loader& load, int layer, const AttentionOptions& options)
    : size_(load.dimensions()), options_(options) {
  BENTHIC_CHECK(options.qk_norms || !options.output_gate);
  const auto name = [&](std::string_view part) { return layer_tensor(layer, part); };
  const int query_width = size_.heads * size_.head_size;
  const int kv_width = size_.kv_heads * size_.head_size;
  query_ = load.matrix(name("attn_q.weight"), size_.hidden, options.output_gate ? 2 * query_width : query_width);
  key_ = load.matrix(name("attn_k.weight"), size_.hidden, kv_width);
  value_ = load.matrix(name("attn_v.weight"), size_.hidden, kv_width);
  output_ = load.matrix(name("attn_output.weight"), query_width, size_.hidden);

  if (options.needs_biases || (load.has(name("attn_q.bias")) && !options.output_gate)) {
    std::vector<float> biases = load.floats(name("attn_q.bias"), {query_width});
    append(biases, load.floats(name("attn_k.bias"), {kv_width}));
    append(biases, load.floats(name("attn_v.bias"), {kv_width}));
    biases_ = load.constant(biases, query_width + 2 * kv_width);
  }
  if (load.has(name("attn_output.bias"))) output_bias_ = load.vector(name("attn_output.bias"), size_.hidden);
  if (options.qk_norms) {
    std::vector<float> weights;
    append(weights, load.floats(name("attn_q_norm.weight"), {size_.head_size}), size_.heads);
    append(weights, load.floats(name("attn_k_norm.weight"), {size_.head_size}), size_.kv_heads);
    norms_ = load.constant(weights, query_width + kv_width);
  }

  if (options.scale == 0) options_.scale = static_cast<float>(1 / std::sqrt(size_.head_size));
  const KvShape shape{.heads = size_.kv_heads,
                      .head_size = size_.head_size,
                      .block_tokens = options.block_tokens,
                      .index_size = options.index_size};
  store_ = load.add_kv(shape, options.window);
}

SelfAttention::Queries SelfAttention::remember(Step& step, Rows in, Rows angles) const {
  Backend& backend = step.backend();
  const int head = size_.head_size;
  const int query_width = size_.heads * head;
  const int kv_width = size_.kv_heads * head;

  // Side by side, Q, K and V take one op for their biases, and Q and K one for their norms and one for RoPE.
  const Rows all = step.rows(query_width + 2 * kv_width);
  const Rows queries_and_keys = all.columns(0, query_width + kv_width);
  const Rows keys = all.columns(query_width, kv_width);
  const Rows values = all.columns(query_width + kv_width, kv_width);
  Queries queries{.values = all.columns(0, query_width)};

  if (options_.output_gate) {
    queries.values = step.rows(query_width);
    queries.gated = step.rows(2 * query_width);
    backend.matmul(in, {{query_, queries.gated}, {key_, keys}, {value_, values}});
    backend.rms_norm(queries.gated.split(size_.heads).columns(0, head), norms_.columns(0, head), head, size_.epsilon,
                     queries.values.split(size_.heads));
    backend.rms_norm(keys, norms_.columns(query_width, head), head, size_.epsilon, keys);
    backend.rope(queries.values, head, angles, options_.pairs);
    backend.rope(keys, head, angles, options_.pairs);
  } else {
    backend.matmul(in, {{query_, queries.values}, {key_, keys}, {value_, values}});
    if (biases_) backend.add(all, biases_.repeated(all.count), all);
    if (norms_) backend.rms_norm(queries_and_keys, norms_, head, size_.epsilon, queries_and_keys);
    backend.rope(queries_and_keys, head, angles, options_.pairs);
  }
  backend.store_kv(keys, values, step.bind(store_));
  return queries;
}

Rows SelfAttention::recall(Step& step, const Queries& queries, Rows selection) const {
  Backend& backend = step.backend();
  const Rows out = step.rows(size_.hidden);
  const Step::Scope scope(step);
  const Rows attended = step.rows(queries.values.width);
  backend.attend({.queries = queries.values,
                  .store = step.bind(store_),
                  .scale = options_.scale,
                  .window = options_.window,
                  .selection = selection,
                  .out = attended});
  if (options_.output_gate) {
    const Rows heads = attended.split(size_.heads);
    const Rows gates = queries.gated.split(size_.heads).columns(size_.head_size, size_.head_size);
    backend.activate(Activation::sigmoid, gates, heads, heads);
  }
  backend.matmul(attended, {{output_, out}});
  if (output_bias_) backend.add(out, output_bias_.repeated(out.count), out);
  return out;
}

}  // namespace benthic
