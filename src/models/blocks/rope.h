#pragma once

#include <vector>

#include "models/loader.h"
#include "models/step.h"

namespace benthic {

// The angles of rotary position embeddings. With interleaved M-RoPE, some pairs turn with an image token's row and some
// with its column. For text, all three axes agree.
class Rope {
 public:
  // From the keys under "rope.", the tensor rope_freqs.weight if there is one, and the user's overrides.
  explicit Rope(Loader& load, double default_base = 10000);
  // Without scaling.
  Rope(int rotated, double base);

  // How many values of a head rotate.
  int rotated() const { return 2 * static_cast<int>(frequencies_.size()); }
  // New rows for Backend::rope, for the position of the token `shift` after each one.
  Rows angles(Step& step, int shift = 0) const;

 private:
  std::vector<double> frequencies_;  // of each pair, in radians per token
  int row_pairs_ = 0;                // how many of the pairs 1, 4, 7, ... turn with the row
  int column_pairs_ = 0;             // and of 2, 5, 8, ... with the column
  double magnitude_ = 1;
};

// The scaling that the keys under an architecture's name ask for. Throws if it is of a kind that benthic lacks.
RopeScaling read_rope_scaling(const Metadata& settings);
// What YaRN multiplies queries and keys by, unless a model says otherwise.
double yarn_magnitude(double factor, double weight = 1);

}  // namespace benthic
