#include "models/blocks/delta_net.h"

#include "base/error.h"

namespace benthic {
namespace {

// Into new rows, in which each head comes `times` times.
Rows repeat_heads(Step& step, Rows in, int head_size, int times) {
  const int heads = in.width / head_size;
  const Rows dense = step.rows(in.width);
  const Rows out = step.rows(times * in.width);
  step.backend().copy(in, dense);
  for (int time = 0; time < times; ++time) {
    step.backend().copy(dense.split(heads), out.split(heads).columns(time * head_size, head_size));
  }
  return out;
}

}  // namespace

DeltaNetSizes read_delta_net_sizes(const Metadata& settings) {
  const DeltaNetSizes size{
      .key_heads = read_count(settings, "ssm.group_count", kMostHeads),
      .value_heads = read_count(settings, "ssm.time_step_rank", kMostHeads),
      .head_size = read_count(settings, "ssm.state_size", kLargestHead),
      .taps = read_count(settings, "ssm.conv_kernel", kMostTaps),
  };
  if (size.value_heads % size.key_heads != 0) {
    fail_as_inconsistent(
        settings,
        fmt::format(
            "the delta net's {} value heads (ssm.time_step_rank) cannot share its {} key heads (ssm.group_count)",
            size.value_heads, size.key_heads));
  }
  const int inner = read_count(settings, "ssm.inner_size");
  if (inner != size.value_width()) {
    fail_as_inconsistent(
        settings, fmt::format("ssm.inner_size is {}, but ssm.time_step_rank and ssm.state_size make {} heads of {}",
                              inner, size.value_heads, size.head_size));
  }
  if (size.head_size % kDeltaHeadUnit != 0) {
    fail_as_unsupported(settings, fmt::format("delta-net heads of size {} (ssm.state_size), not a multiple of {}",
                                              size.head_size, kDeltaHeadUnit));
  }
  return size;
}

std::vector<bool> read_recurrent_layers(const Metadata& settings) {
  const int layers = read_dimensions(settings).layers;
  std::vector<bool> recurrent(layers);
  if (settings.contains("attention.recurrent_layers")) {
    const std::vector<int64_t> flags = settings.integers("attention.recurrent_layers");
    if (std::ssize(flags) < layers) {
      fail_as_inconsistent(
          settings, fmt::format("attention.recurrent_layers has {} entries for {} layers", flags.size(), layers));
    }
    for (int layer = 0; layer < layers; ++layer) recurrent[layer] = flags[layer] != 0;
  } else {
    const int interval = read_count_or(settings, "full_attention_interval", 4, kMostLayers);
    for (int layer = 0; layer < layers; ++layer) recurrent[layer] = (layer + 1) % interval != 0;
  }
  return recurrent;
}

GatedDeltaNet::GatedDeltaNet(Loader& load, int layer, const DeltaNetOptions& options)
    : size_(read_delta_net_sizes(load.settings())),
      hidden_(load.dimensions().hidden),
      options_(options),
      inputs_(hidden_),
      convolution_(load, layer_tensor(layer, "ssm_conv1d.weight"), size_.channels(), size_.taps),
      alpha_bias_(load.vector(layer_tensor(layer, "ssm_dt.bias"), size_.value_heads)),
      decay_rate_(load.vector(layer_tensor(layer, "ssm_a"), size_.value_heads)),
      state_(load.add_state(sizeof(float) * size_.value_width() * size_.head_size)),
      norm_(load, layer_tensor(layer, "ssm_norm.weight"), size_.head_size),
      output_(load.matrix(layer_tensor(layer, "ssm_out.weight"), size_.value_width(), hidden_)) {
  inputs_.add_pair(load, layer_tensor(layer, "attn_qkv_gate.weight"),
                   {layer_tensor(layer, "attn_qkv.weight"), size_.channels()},
                   {layer_tensor(layer, "attn_gate.weight"), size_.value_width()});
  inputs_.add_pair(load, layer_tensor(layer, "ssm_beta_alpha.weight"),
                   {layer_tensor(layer, "ssm_beta.weight"), size_.value_heads},
                   {layer_tensor(layer, "ssm_alpha.weight"), size_.value_heads});
}

Rows GatedDeltaNet::operator()(Step& step, Rows in) const {
  Backend& backend = step.backend();
  const Rows out = step.rows(hidden_);
  const Step::Scope scope(step);

  const Rows projected = inputs_(step, in);
  const Rows gate = projected.columns(size_.channels(), size_.value_width());
  const Rows rates = projected.columns(size_.channels() + size_.value_width(), 2 * size_.value_heads);
  const Rows mixed = convolution_(step, projected.columns(0, size_.channels()));
  Rows queries_and_keys = mixed.columns(0, 2 * size_.key_width());
  // The op pairs heads the other way, so each value head gets a key head of its own. The weights cannot be reordered
  // instead: a quantised block of the output projection spans two heads.
  if (options_.neighbours_share_keys) {
    queries_and_keys = repeat_heads(step, queries_and_keys, size_.head_size, size_.value_heads / size_.key_heads);
  }
  const int key_width = queries_and_keys.width / 2;
  const Rows recalled = step.rows(size_.value_width());
  backend.delta_net({
      .queries = queries_and_keys.columns(0, key_width),
      .keys = queries_and_keys.columns(key_width, key_width),
      .values = mixed.columns(2 * size_.key_width(), size_.value_width()),
      .alpha = rates.columns(size_.value_heads, size_.value_heads),
      .beta = rates.columns(0, size_.value_heads),
      .alpha_bias = alpha_bias_,
      .decay_rate = decay_rate_,
      .head_size = size_.head_size,
      .state = step.bind(state_),
      .out = recalled,
  });
  backend.activate(options_.output_gate, gate, norm_.in_place(step, recalled), recalled);
  backend.matmul(recalled, {{output_, out}});
  return out;
}

}  // namespace benthic
