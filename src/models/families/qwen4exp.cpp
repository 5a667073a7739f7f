// Qwen3.8-Flash-Next: delta nets and sparse attention, on a residual of several streams, with an n-gram embedding.

#include <optional>
#include <vector>

#include "base/error.h"
#include "models/blocks/delta_net.h"
#include "models/blocks/embedding.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/hyper_connection.h"
#include "models/blocks/ngram_embedding.h"
#include "models/blocks/sparse_attention.h"
#include "models/family.h"
#include "models/import/common.h"
#include "models/import/hybrid.h"
#include "models/import/transforms.h"

namespace benthic {
namespace {

// The tokens in a block of an attention layer, or 0 if it is dense.
int read_block_tokens(const Loader& load, int layer) {
  const std::vector<int64_t> ratios = load.settings().contains("attention.compress_ratios")
                                          ? load.settings().integers("attention.compress_ratios")
                                          : std::vector<int64_t>{0};
  if (ratios.size() != 1 && std::ssize(ratios) < load.dimensions().layers) {
    load.inconsistent(
        fmt::format("attention.compress_ratios has {} entries for {} layers", ratios.size(), load.dimensions().layers));
  }
  const int64_t ratio = ratios[ratios.size() == 1 ? 0 : layer];
  if (ratio < 0 || ratio > kPageTokens) {
    load.inconsistent(fmt::format("attention.compress_ratios gives layer {} blocks of {} tokens", layer, ratio));
  }
  if (ratio == 0 && load.has(layer_tensor(layer, "indexer.q_proj.weight"))) {
    load.inconsistent(fmt::format("layer {} has an indexer, but attention.compress_ratios makes it dense", layer));
  }
  return static_cast<int>(ratio);
}

// The layer that the n-gram embedding comes before. `key` lists such layers, counting from `first`.
std::optional<int> read_ngram_layer(const Metadata& settings, std::string_view key, int first, int layers) {
  if (!settings.contains(key) || settings.at(key).size() == 0) return std::nullopt;
  const std::vector<int64_t> listed = settings.integers(key);
  if (listed.size() > 1) {
    fail_as_unsupported(settings, fmt::format("{} n-gram embeddings ({})", listed.size(), key));
  }
  if (listed[0] < first || listed[0] >= first + layers) {
    fail_as_inconsistent(settings, fmt::format("{} names layer {}, but there are {}", key, listed[0], layers));
  }
  return static_cast<int>(listed[0]) - first;
}

class Qwen4Exp final : public Network {
 public:
  explicit Qwen4Exp(Loader& load)
      : streams_(read_stream_count(load.settings())),
        embedding_(load),
        rope_(load),
        ngram_layer_(read_ngram_layer(load.settings(), "ple.layers", 0, load.dimensions().layers)),
        output_connection_(load, "output_hc", HyperConnection::Use::read) {
    if (ngram_layer_) ngrams_.emplace(load, *ngram_layer_);
    const std::vector<bool> recurrent = read_recurrent_layers(load.settings());
    for (int index = 0; index < load.dimensions().layers; ++index) {
      Layer& layer = layers_.emplace_back(Layer{
          .mixer_connection = HyperConnection(load, layer_tensor(index, "hc_attn")),
          .experts_connection = HyperConnection(load, layer_tensor(index, "hc_ffn")),
          .experts = Experts(load, index, Experts::Shared::gated),
      });
      if (recurrent[index]) {
        layer.delta_net.emplace(load, index, DeltaNetOptions{.output_gate = Activation::sigmoid});
      } else if (const int block_tokens = read_block_tokens(load, index)) {
        layer.sparse.emplace(load, index, rope_, block_tokens);
      } else {
        layer.dense.emplace(load, index, AttentionOptions{.qk_norms = true, .output_gate = true});
      }
    }
  }

  Rows forward(Step& step) const override {
    Backend& backend = step.backend();
    const std::vector<int64_t> ngram_rows = ngrams_ ? ngrams_->request_rows(step) : std::vector<int64_t>();
    const Rows angles = rope_.angles(step);
    const Rows embedded = embedding_(step);
    const int hidden = embedded.width;
    Rows residual = step.rows(streams_ * hidden);
    for (int stream = 0; stream < streams_; ++stream) backend.copy(embedded, residual.columns(stream * hidden, hidden));

    for (int index = 0; index < std::ssize(layers_); ++index) {
      const Layer& layer = layers_[index];
      const Step::Scope scope(step);
      if (index == ngram_layer_) ngrams_->add_to(step, ngram_rows, residual);

      const HyperConnection::Mixed for_mixer = layer.mixer_connection(step, residual);
      backend.inject_streams(mix_tokens(step, layer, for_mixer.in, angles), for_mixer.gates, residual);
      if (&layer == &layers_.back() && !step.skip_to_outputs({&residual})) {
        return step.outputs(residual).columns(0, hidden);
      }

      const HyperConnection::Mixed for_experts = layer.experts_connection(step, residual);
      backend.inject_streams(layer.experts(step, for_experts.in), for_experts.gates, residual);
    }
    return step.outputs(output_connection_(step, residual).in);
  }

 private:
  struct Layer {
    HyperConnection mixer_connection;
    std::optional<GatedDeltaNet> delta_net;  // a layer has one of these three
    std::optional<SparseAttention> sparse;
    std::optional<SelfAttention> dense;
    HyperConnection experts_connection;
    Experts experts;
  };

  Rows mix_tokens(Step& step, const Layer& layer, Rows in, Rows angles) const {
    if (layer.delta_net) return (*layer.delta_net)(step, in);
    if (layer.sparse) return (*layer.sparse)(step, in, rope_, angles);
    return layer.dense->recall(step, layer.dense->remember(step, in, angles));
  }

  int streams_;
  Embedding embedding_;
  Rope rope_;
  std::optional<int> ngram_layer_;
  std::optional<NgramEmbedding> ngrams_;
  HyperConnection output_connection_;
  std::vector<Layer> layers_;
};

std::unique_ptr<Network> load(Loader& loader) { return std::make_unique<Qwen4Exp>(loader); }

void import_indexer_settings(Importer& importer) {
  importer.copy_count("indexer_n_heads", "attention.indexer.head_count", kMostHeads);
  importer.copy_count("indexer_head_dim", "attention.indexer.key_length", kLargestHead);
  importer.copy_count("indexer_budget", "attention.indexer.top_k");
  if (read_count_or(importer.config(), "indexer_kv_heads", 1) != 1) importer.unsupported("several indexer_kv_heads");
  const int block_tokens = read_count(importer.config(), "indexer_compress_ratio", kPageTokens);
  std::vector<int32_t> ratios;
  for (const bool recurrent : read_recurrent_layers(importer.settings()))
    ratios.push_back(recurrent ? 0 : block_tokens);
  importer.set("attention.compress_ratios", ratios);
}

void import_ngram_settings(Importer& importer, int layer) {
  const Metadata& config = importer.config();
  importer.assume("ngram_size", 3);
  importer.assume("heads_per_ngram", 8);
  importer.assume("ple_conv_kernel_size", 4);
  importer.set("ple.layers", std::vector<int32_t>{layer});
  importer.copy_count("ple_conv_kernel_size", "ple.conv_kernel", kMostTaps);
  const int order = importer.copy_count("ngram_size", "ple.ngram_size", kMostHeads);
  const int heads = (order - 1) * importer.copy_count("heads_per_ngram", "ple.heads_per_ngram", kMostHeads);
  const int width = read_count_or(config, "ple_embed_dim", importer.dimensions().hidden);
  if (heads == 0 || width % heads != 0) {
    fail_as_inconsistent(
        config, fmt::format("ple_embed_dim is {}, which the {} heads of ngram_size and heads_per_ngram cannot share",
                            width, heads));
  }
  importer.set_count("embedding_length_per_layer_input", width / heads);

  // Of several end tokens, transformers resets on the first.
  const std::vector<int64_t> ends = config.integers("eos_token_id");
  if (ends.empty() || ends[0] < 0 || ends[0] >= kLargestWidth) {
    fail_as_inconsistent(config, fmt::format("eos_token_id is {}, but the n-gram embedding needs a token to reset on",
                                             config.at("eos_token_id").describe()));
  }
  importer.set_count("ple.eos_token_id", static_cast<int>(ends[0]));
  if (importer.whole_config().contains("image_token_id")) {
    importer.set_count("ple.image_token_id", read_count(importer.whole_config(), "image_token_id"));
  }
}

std::optional<int> ngram_layer_in_config(const Importer& importer) {
  return read_ngram_layer(importer.config(), "ple_layer_ids", 1, importer.dimensions().layers);
}

void import_settings(Importer& importer) {
  importer.assume("hc_count", 4);
  importer.assume("hc_lowrank", 320);
  import_hybrid_settings(importer);
  import_hybrid_rope_sections(importer);
  import_expert_settings(importer);
  // GGUF has no key for this gate, so any other could not be written down.
  if (importer.config().text("output_gate_type", "silu") != "sigmoid") {
    importer.unsupported("an output_gate_type other than sigmoid");
  }
  importer.copy_count("hc_count", "hyper_connection.count");
  importer.copy_count("hc_lowrank", "hyper_connection.low_rank");
  if (importer.config().contains("indexer_n_heads")) import_indexer_settings(importer);
  if (const std::optional<int> layer = ngram_layer_in_config(importer)) import_ngram_settings(importer, *layer);
}

// `source` and `name` are prefixes.
void import_connection(Importer& importer, const std::string& source, const std::string& name,
                       HyperConnection::Use use = HyperConnection::Use::read_and_write) {
  const int streams = read_stream_count(importer.settings());
  const int width = streams * importer.dimensions().hidden;
  const int rank = read_count(importer.settings(), "hyper_connection.low_rank");
  import_norm(importer, source + ".hc_norm.weight", name + "_norm.weight", width, NormWeights::one_plus);
  importer.put(name + "_down.weight", importer.take(source + ".input_mix_weight_down.weight", {width, rank}));
  importer.put(name + "_up.weight", importer.take(source + ".input_mix_weight_up.weight", {rank, width}));
  if (use == HyperConnection::Use::read) return;
  importer.put(name + "_inject.weight", importer.take(source + ".block_inject_weight.weight", {width, streams}));
}

void import_indexer(Importer& importer, int layer) {
  const int size = read_count(importer.settings(), "attention.indexer.key_length");
  const int queries = size * read_count(importer.settings(), "attention.indexer.head_count");
  const std::string source = source_tensor(layer, "self_attn.indexer.");
  const std::string name = layer_tensor(layer, "indexer.");
  const Tensor both = importer.take(source + "index_qk_proj.weight", {importer.dimensions().hidden, queries + size});
  importer.put(name + "q_proj.weight", slice_rows(both, 0, queries));
  importer.put(name + "k_proj.weight", slice_rows(both, queries, size));
  import_norm(importer, source + "q_layernorm.weight", name + "q_norm.weight", size, NormWeights::one_plus);
  import_norm(importer, source + "k_layernorm.weight", name + "k_norm.weight", size, NormWeights::one_plus);
}

// Published checkpoints cut the table into numbered shards.
Tensor take_ngram_table(Importer& importer, const std::string& source, int columns) {
  if (importer.has(source + ".weight")) return importer.take(source + ".weight");
  const int count = read_count_or(importer.config(), "split_ngram_parts", 512);
  std::vector<Tensor> shards;
  int64_t rows = 0;
  for (int index = 0; index < count; ++index) {
    const std::string name = fmt::format("{}.shard_{}.weight", source, index);
    const Tensor& shard = shards.emplace_back(importer.take(name));
    if (shard.columns() != columns) {
      fail_as_inconsistent(importer.config(),
                           fmt::format("the tensor {} has the wrong shape: its rows have {} values, not {}", shard.name,
                                       shard.columns(), columns));
    }
    rows += shard.rows();
  }
  return join_rows(std::move(shards), {columns, rows});
}

void import_ngrams(Importer& importer, int layer) {
  const std::string source = source_tensor(layer, "ple.");
  const std::string name = layer_tensor(layer, "ple_");
  const auto copy_constant = [&](const char* constant, std::string_view key) {
    const std::vector<int64_t> values = importer.constants().integers(source + "ple_embedding." + constant);
    importer.set(key, std::vector<uint64_t>(values.begin(), values.end()));
  };
  copy_constant("layer_multipliers", "ple.layer_multipliers");
  copy_constant("ngram_heads_offsets", "ple.head_offsets");
  copy_constant("ngram_heads_vocab_sizes", "ple.head_vocab_sizes");

  const Metadata& settings = importer.settings();
  const int hidden = importer.dimensions().hidden;
  const int width = read_stream_count(settings) * hidden;
  const int columns = read_count(settings, "embedding_length_per_layer_input", kLargestHead);
  const int gathered = columns * NgramHash(settings).heads();
  importer.put("per_layer_token_embd.weight",
               take_ngram_table(importer, source + "ple_embedding.ngram_embedding", columns));
  importer.put(name + "key.weight", importer.take(source + "key_proj.weight", {gathered, width}));
  importer.put(name + "value.weight", importer.take(source + "value_proj.weight", {gathered, hidden}));
  for (const char* norm : {"norm_key.weight", "norm_query.weight", "norm_conv.weight"}) {
    import_norm(importer, source + norm, name + norm, width, NormWeights::one_plus);
  }
  importer.put(name + "conv1d.weight",
               take_convolution(importer, source + "conv1d.weight", width, read_count(settings, "ple.conv_kernel")));
}

void import_tensors(Importer& importer) {
  import_embeddings(importer);
  import_connection(importer, "hyper_connection_mixer", "output_hc", HyperConnection::Use::read);
  if (const std::optional<int> layer = ngram_layer_in_config(importer)) import_ngrams(importer, *layer);
  const std::vector<bool> recurrent = read_recurrent_layers(importer.settings());
  for (int layer = 0; layer < std::ssize(recurrent); ++layer) {
    import_connection(importer, source_tensor(layer, "attn_hyper_connection"), layer_tensor(layer, "hc_attn"));
    import_token_mixer(importer, layer);
    if (!recurrent[layer] && importer.config().contains("indexer_n_heads")) import_indexer(importer, layer);
    import_connection(importer, source_tensor(layer, "mlp_hyper_connection"), layer_tensor(layer, "hc_ffn"));
    import_experts(importer, layer);
  }
}

}  // namespace

Family qwen4exp_family() {
  // Rounding the indexer changes which keys attention sees, and the narrow mixers scale the whole residual.
  using enum Fragile::Keep;
  return {.names = {"qwen4exp", {"qwen4_exp", "qwen4_exp_text"}, "Qwen3.8-Flash-Next"},
          .load = load,
          .import_settings = import_settings,
          .import_tensors = import_tensors,
          .fragile_tensors = {{"_inject", f32}, {"indexer.", unchanged}, {"hc_", eight_bits}}};
}

}  // namespace benthic
