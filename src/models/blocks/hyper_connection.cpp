#include "models/blocks/hyper_connection.h"

namespace benthic {

int read_stream_count(const Metadata& settings) {
  constexpr int kMostStreams = 64;
  return read_count(settings, "hyper_connection.count", kMostStreams);
}

HyperConnection::HyperConnection(Loader& load, const std::string& prefix, Use use)
    : streams_(read_stream_count(load.settings())),
      hidden_(load.dimensions().hidden),
      rank_(read_count(load.settings(), "hyper_connection.low_rank")),
      use_(use),
      norm_(load, prefix + "_norm.weight", streams_ * hidden_, hidden_),
      down_(streams_ * hidden_),
      up_(load.matrix(prefix + "_up.weight", rank_, streams_ * hidden_)) {
  if (use == Use::read) {
    down_.add(load, {prefix + "_down.weight", rank_});
  } else {
    down_.add_pair(load, prefix + "_down_inject.weight", {prefix + "_down.weight", rank_},
                   {prefix + "_inject.weight", streams_});
  }
}

HyperConnection::Mixed HyperConnection::operator()(Step& step, Rows streams) const {
  Backend& backend = step.backend();
  const Mixed mixed{.in = step.rows(hidden_), .gates = use_ == Use::read ? Rows{} : step.rows(streams_)};
  const Step::Scope scope(step);

  const Rows normed = norm_(step, streams);
  const Rows projected = down_(step, normed);
  if (mixed.gates) backend.copy(projected.columns(rank_, streams_), mixed.gates);
  const Rows bottleneck = projected.columns(0, rank_);
  backend.scale(bottleneck, 1.0F / static_cast<float>(streams_), bottleneck);
  backend.activate(Activation::silu, bottleneck, {}, bottleneck);
  const Rows weights = step.rows(streams.width);
  backend.matmul(bottleneck, {{up_, weights}});
  backend.mix_streams(normed, weights, mixed.in);
  return mixed;
}

}  // namespace benthic
