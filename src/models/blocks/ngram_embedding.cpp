#include "models/blocks/ngram_embedding.h"

#include <fmt/core.h>

#include "models/blocks/hyper_connection.h"

namespace benthic {

NgramEmbedding::NgramEmbedding(Loader& load, int layer)
    : hash_(load.settings()),
      hidden_(load.dimensions().hidden),
      width_(read_stream_count(load.settings()) * hidden_),
      row_width_(read_count(load.settings(), "embedding_length_per_layer_input", kLargestHead)),
      table_(load.table("per_layer_token_embd.weight", row_width_, 0, hash_.heads())),
      key_(load.matrix(layer_tensor(layer, "ple_key.weight"), hash_.heads() * row_width_, width_)),
      value_(load.matrix(layer_tensor(layer, "ple_value.weight"), hash_.heads() * row_width_, hidden_)),
      key_norm_(load, layer_tensor(layer, "ple_norm_key.weight"), width_, hidden_),
      query_norm_(load, layer_tensor(layer, "ple_norm_query.weight"), width_, hidden_),
      convolution_norm_(load, layer_tensor(layer, "ple_norm_conv.weight"), width_, hidden_),
      convolution_(load, layer_tensor(layer, "ple_conv1d.weight"), width_,
                   read_count(load.settings(), "ple.conv_kernel", kMostTaps), hash_.order()) {
  if (table_.rows() < hash_.table_rows()) {
    load.inconsistent(fmt::format("ple.head_offsets and ple.head_vocab_sizes reach {} rows, but {} has {}",
                                  hash_.table_rows(), table_.name, table_.rows()));
  }
}

std::vector<int64_t> NgramEmbedding::request_rows(const Step& step) const {
  std::vector<int64_t> rows(static_cast<size_t>(step.tokens()) * hash_.heads());
  std::span<int64_t> rest = rows;
  for (const StepRun& run : step.runs()) {
    for (int index = run.run.start; index < run.run.start + run.run.count; ++index) {
      hash_.find_rows(run.tokens, index, rest.first(hash_.heads()));
      rest = rest.subspan(hash_.heads());
    }
  }
  const uint64_t bytes = table_.row_bytes();
  for (const int64_t row : rows) table_.source->will_read(row * bytes, bytes);
  return rows;
}

Rows NgramEmbedding::gather(Step& step, std::span<const int64_t> rows) const {
  const int width = hash_.heads() * row_width_;
  const std::span<float> values = step.staging(width);
  for (size_t index = 0; index < rows.size(); ++index) {
    table_.read_floats(rows[index], values.subspan(index * row_width_, row_width_));
  }
  return step.upload(values, width);
}

void NgramEmbedding::add_to(Step& step, std::span<const int64_t> rows, Rows streams) const {
  Backend& backend = step.backend();
  const Step::Scope scope(step);
  const Rows keys = step.rows(width_);
  const Rows values = step.rows(hidden_);
  backend.matmul(gather(step, rows), {{key_, keys}, {value_, values}});

  const Rows update = step.rows(width_);
  backend.match_streams(key_norm_.in_place(step, keys), query_norm_(step, streams), values, update);
  backend.add(update, convolution_(step, convolution_norm_(step, update)), update);
  backend.add(streams, update, streams);
}

}  // namespace benthic
