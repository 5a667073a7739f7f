#include <algorithm>

#include "base/error.h"
#include "models/blocks/rope.h"
#include "models/import/common.h"

namespace benthic {
namespace {

void import_yarn(Importer& importer, const Metadata& parameters) {
  const int context = importer.dimensions().context;
  const int original = read_count_or(parameters, "original_max_position_embeddings", context, kLongestContext);
  const double factor = read_positive_or(parameters, "factor", static_cast<double>(context) / original);
  importer.set("rope.scaling.type", "yarn");
  importer.set_number("rope.scaling.factor", factor);
  importer.set_count("rope.scaling.original_context_length", original);
  for (const std::string_view beta : {"beta_fast", "beta_slow"}) {
    if (parameters.number(beta, 0) == 0) continue;
    importer.set_number(fmt::format("rope.scaling.yarn_{}", beta), read_positive(parameters, beta));
  }
  if (!parameters.flag("truncate", true)) importer.set("rope.scaling.yarn_truncate", false);

  double magnitude = yarn_magnitude(factor);
  if (parameters.number("mscale", 0) != 0 && parameters.number("mscale_all_dim", 0) != 0) {
    magnitude = yarn_magnitude(factor, read_positive(parameters, "mscale")) /
                yarn_magnitude(factor, read_positive(parameters, "mscale_all_dim"));
  }
  // llama.cpp applies this key on top of the usual magnitude.
  const double ratio = read_positive_or(parameters, "attention_factor", magnitude) / yarn_magnitude(factor);
  if (ratio != 1) importer.set_number("rope.scaling.attn_factor", ratio);
}

}  // namespace

void import_dimensions(Importer& importer) {
  const Metadata& config = importer.config();
  importer.copy_count("num_hidden_layers", "block_count", kMostLayers);
  importer.copy_count("max_position_embeddings", "context_length", kLongestContext);
  importer.copy_count("vocab_size", "vocab_size");
  const int hidden = importer.copy_count("hidden_size", "embedding_length");
  const int heads = importer.copy_count("num_attention_heads", "attention.head_count", kMostHeads);
  importer.assume("num_key_value_heads", heads);
  importer.assume("head_dim", hidden / heads);
  importer.assume("rms_norm_eps", 1e-6);
  const int kv_heads = importer.copy_count("num_key_value_heads", "attention.head_count_kv", kMostHeads);
  importer.copy_count("head_dim", "attention.key_length", kLargestHead);
  importer.copy_count("head_dim", "attention.value_length", kLargestHead);
  importer.set_number("attention.layer_norm_rms_epsilon", read_positive(config, "rms_norm_eps"));
  if (config.contains("intermediate_size")) importer.copy_count("intermediate_size", "feed_forward_length");
  if (heads % kv_heads != 0) {
    fail_as_inconsistent(
        config, fmt::format("num_attention_heads ({}) is not a multiple of num_key_value_heads ({})", heads, kv_heads));
  }
}

void require_activation(const Importer& importer, std::string_view key, std::string_view activation) {
  const std::string found = importer.config().text(key, activation);
  if (found != activation) importer.unsupported(fmt::format("the activation '{}' ({})", excerpt(found), key));
}

void require_no_sliding_window(const Importer& importer) {
  if (importer.config().flag("use_sliding_window", false)) importer.unsupported("use_sliding_window");
}

Metadata rope_parameters(const Importer& importer, std::string_view layer_type) {
  const Metadata& config = importer.config();
  Metadata parameters(config.origin());
  for (const std::string_view key : {"rope_theta", "partial_rotary_factor"}) {
    if (const Value* value = config.find(key)) parameters.set(key, *value);
  }
  parameters.merge(config.under("rope_parameters."));
  if (!layer_type.empty()) parameters.merge(config.under(fmt::format("rope_parameters.{}.", layer_type)));

  Metadata scaling = config.under("rope_scaling.");
  if (scaling.contains("type") && !scaling.contains("rope_type")) scaling.set("rope_type", scaling.at("type"));
  parameters.merge(scaling);
  parameters.set("rope_type", parameters.text("rope_type", parameters.text("type", "default")));
  return parameters;
}

void import_rope(Importer& importer, const Metadata& parameters) {
  const double share = read_positive_or(parameters, "partial_rotary_factor", 1);
  if (share > 1) fail_as_inconsistent(parameters, fmt::format("partial_rotary_factor ({}) is above 1", share));
  importer.set_count("rope.dimension_count", static_cast<int>(importer.dimensions().head_size * share));
  importer.set_number("rope.freq_base", read_positive_or(parameters, "rope_theta", 10000));

  const std::string type = parameters.text("rope_type");
  if (type == "linear") {
    importer.set("rope.scaling.type", "linear");
    importer.set_number("rope.scaling.factor", read_positive(parameters, "factor"));
  } else if (type == "yarn") {
    import_yarn(importer, parameters);
  } else if (type != "default") {
    importer.unsupported(fmt::format("'{}' RoPE scaling", excerpt(type)));
  }
}

void import_rope_sections(Importer& importer, const Metadata& parameters, const std::array<int32_t, 3>& usual) {
  std::vector<int32_t> sections{usual[0], usual[1], usual[2], 0};
  if (parameters.contains("mrope_section")) {
    const std::vector<int64_t> given = parameters.integers("mrope_section");
    const auto is_plausible = [](int64_t section) { return section >= 0 && section <= kLargestHead; };
    if (given.size() != 3 || !std::ranges::all_of(given, is_plausible)) {
      fail_as_inconsistent(parameters, fmt::format("mrope_section is {}, and should count the pairs of three axes",
                                                   parameters.at("mrope_section").describe()));
    }
    std::ranges::copy(given, sections.begin());
  }
  importer.set("rope.dimension_sections", sections);
}

void import_deepstack(Importer& importer) {
  constexpr int kUsualLayers = 3;
  const Value* taps = importer.whole_config().find("vision_config.deepstack_visual_indexes");
  importer.set_count("n_deepstack_layers", taps == nullptr ? kUsualLayers : static_cast<int>(taps->size()));
}

void import_expert_settings(Importer& importer) {
  const Metadata& config = importer.config();
  const Value* dense_layers = config.find("mlp_only_layers");
  if (config.integer("decoder_sparse_step", 1) != 1 || (dense_layers != nullptr && dense_layers->size() > 0)) {
    importer.unsupported("layers without experts (decoder_sparse_step, mlp_only_layers)");
  }
  const std::string_view count_key = config.contains("num_local_experts") ? "num_local_experts" : "num_experts";
  const int count = importer.copy_count(count_key, "expert_count", kMostExperts);
  importer.copy_count("num_experts_per_tok", "expert_used_count", count);
  importer.copy_count("moe_intermediate_size", "expert_feed_forward_length");
  if (config.integer("shared_expert_intermediate_size", 0) != 0) {
    importer.copy_count("shared_expert_intermediate_size", "expert_shared_feed_forward_length");
  }
  if (!config.flag("norm_topk_prob", true)) importer.set("expert_weights_norm", false);
}

}  // namespace benthic
