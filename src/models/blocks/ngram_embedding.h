#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "models/blocks/convolution.h"
#include "models/blocks/ngram_hash.h"
#include "models/blocks/norm.h"

namespace benthic {

// Adds what a table knows about the last few tokens to each stream of the residual. The table may be far larger than
// memory: it is never mapped, and a step reads only its own rows.
class NgramEmbedding {
 public:
  NgramEmbedding(Loader& load, int layer);

  // The table's rows for the step, token by token. It tells the disk, which works while the earlier layers run.
  std::vector<int64_t> request_rows(const Step& step) const;
  void add_to(Step& step, std::span<const int64_t> rows, Rows streams) const;

 private:
  Rows gather(Step& step, std::span<const int64_t> rows) const;

  NgramHash hash_;
  int hidden_;
  int width_;      // of all the streams
  int row_width_;  // of the table
  Tensor table_;
  const Matrix* key_;
  const Matrix* value_;
  RmsNorm key_norm_;
  RmsNorm query_norm_;
  RmsNorm convolution_norm_;
  CausalConvolution convolution_;
};

}  // namespace benthic
