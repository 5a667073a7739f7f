#pragma once

#include <string_view>
#include <vector>

#include "models/loader.h"
#include "models/step.h"

namespace benthic {

// Matrices that read the same input, with their results side by side in the order in which they were added.
class Projections {
 public:
  struct Part {
    std::string_view name;
    int rows;
  };

  explicit Projections(int columns) : columns_(columns) {}

  void add(Loader& load, const Part& part);
  // Some files hold the two as one tensor, `joined`, with the first one's rows on top.
  void add_pair(Loader& load, std::string_view joined, const Part& first, const Part& second);

  // Into new rows.
  Rows operator()(Step& step, Rows in) const;

 private:
  static constexpr int kMostMatrices = 4;

  struct Placed {
    const Matrix* matrix;
    int first;
    int rows;
  };

  int columns_;
  int width_ = 0;
  std::vector<Placed> parts_;
};

}  // namespace benthic
