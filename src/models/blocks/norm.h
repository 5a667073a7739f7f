#pragma once

#include <string_view>

#include "models/loader.h"
#include "models/step.h"

namespace benthic {

class RmsNorm {
 public:
  // The weight has `width` values. The mean is taken over each `group` values of a row; 0 means `width`.
  RmsNorm(Loader& load, std::string_view name, int width, int group = 0)
      : weight_(load.vector(name, width)), group_(group == 0 ? width : group), epsilon_(load.dimensions().epsilon) {}

  // Into new rows.
  Rows operator()(Step& step, Rows in) const {
    const Rows out = step.rows(in.width);
    step.backend().rms_norm(in, weight_, group_, epsilon_, out);
    return out;
  }

  Rows in_place(Step& step, Rows rows) const {
    if (rows.count > 0) step.backend().rms_norm(rows, weight_, group_, epsilon_, rows);
    return rows;
  }

 private:
  Rows weight_;
  int group_;
  float epsilon_;
};

}  // namespace benthic
