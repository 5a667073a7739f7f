#include "models/blocks/feed_forward.h"

#include "base/error.h"

namespace benthic {

GatedFeedForward::GatedFeedForward(Loader& load, int layer, Activation activation)
    : GatedFeedForward(load, layer, activation, read_count(load.settings(), "feed_forward_length"), ".weight") {}

GatedFeedForward::GatedFeedForward(Loader& load, int layer, Activation activation, int width, std::string_view suffix)
    : activation_(activation) {
  const auto name = [&](std::string_view part) { return layer_tensor(layer, part).append(suffix); };
  const int hidden = load.dimensions().hidden;
  gate_ = load.matrix(name("ffn_gate"), hidden, width);
  up_ = load.matrix(name("ffn_up"), hidden, width);
  down_ = load.matrix(name("ffn_down"), width, hidden);
}

Rows GatedFeedForward::operator()(Step& step, Rows in) const {
  Backend& backend = step.backend();
  const Rows out = step.rows(down_->rows);
  const Step::Scope scope(step);
  const Rows gate = step.rows(gate_->rows);
  const Rows up = step.rows(up_->rows);
  backend.matmul(in, {{gate_, gate}, {up_, up}});
  backend.activate(activation_, gate, up, gate);
  backend.matmul(gate, {{down_, out}});
  return out;
}

Experts::Experts(Loader& load, int layer, Shared shared) {
  const auto name = [&](std::string_view part) { return layer_tensor(layer, part); };
  const Metadata& settings = load.settings();
  const int hidden = load.dimensions().hidden;
  const int count = read_count(settings, "expert_count", kMostExperts);
  const int used = read_count(settings, "expert_used_count", count);
  const int width = read_count(settings, "expert_feed_forward_length");
  mixture_.used = used;
  mixture_.renormalize = settings.flag("expert_weights_norm", true);

  router_ = load.matrix(name("ffn_gate_inp.weight"), hidden, count);
  if (load.has(name("ffn_gate_up_exps.weight"))) {
    mixture_.gate = load.experts(name("ffn_gate_up_exps.weight"), hidden, 2 * width, count, used);
  } else {
    mixture_.gate = load.experts(name("ffn_gate_exps.weight"), hidden, width, count, used);
    mixture_.up = load.experts(name("ffn_up_exps.weight"), hidden, width, count, used);
  }
  mixture_.down = load.experts(name("ffn_down_exps.weight"), width, hidden, count, used);

  if (shared == Shared::gated) {
    shared_router_ = load.matrix(name("ffn_gate_inp_shexp.weight"), hidden, 1);
    const int shared_width = read_count(settings, "expert_shared_feed_forward_length");
    shared_.emplace(load, layer, Activation::silu, shared_width, "_shexp.weight");
  }
}

Rows Experts::operator()(Step& step, Rows in) const {
  Backend& backend = step.backend();
  Mixture mixture = mixture_;
  mixture.in = in;
  mixture.out = step.rows(in.width);
  const Step::Scope scope(step);
  mixture.router_logits = step.rows(router_->rows);
  if (!shared_) {
    backend.matmul(in, {{router_, mixture.router_logits}});
    backend.mix_experts(mixture);
    return mixture.out;
  }

  const Rows shared_logit = step.rows(1);
  backend.matmul(in, {{router_, mixture.router_logits}, {shared_router_, shared_logit}});
  backend.mix_experts(mixture);
  const Rows shared = (*shared_)(step, in);
  backend.activate(Activation::sigmoid, shared_logit, shared, shared);
  backend.add(mixture.out, shared, mixture.out);
  return mixture.out;
}

}  // namespace benthic
