#pragma once

#include <string>

#include "models/blocks/norm.h"
#include "models/blocks/projections.h"

namespace benthic {

// How many streams the residual has, side by side in a row. Takes the keys under the architecture's name.
int read_stream_count(const Metadata& settings);

// Joins a block to a residual of several streams: it mixes them into the block's input, and weighs the block's result
// for each of them.
class HyperConnection {
 public:
  // The one before the output head only reads.
  enum class Use { read, read_and_write };

  struct Mixed {
    Rows in;     // [tokens, hidden]
    Rows gates;  // [tokens, streams], for Backend::inject_streams; absent if it only reads
  };

  // `prefix` is that of the tensors' names, such as "blk.0.hc_attn".
  HyperConnection(Loader& load, const std::string& prefix, Use use = Use::read_and_write);

  // Into new rows.
  Mixed operator()(Step& step, Rows streams) const;

 private:
  int streams_;
  int hidden_;
  int rank_;
  Use use_;
  RmsNorm norm_;
  Projections down_;  // the bottleneck, then the gates
  const Matrix* up_;
};

}  // namespace benthic
