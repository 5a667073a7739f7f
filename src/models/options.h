#pragma once

#include <optional>

#include "compute/backend.h"

namespace benthic {

enum class RopeScaling { none, linear, yarn };

// What is set here replaces the file's setting. A factor for a file that has no scaling means linear scaling.
struct RopeOverrides {
  std::optional<RopeScaling> scaling;   // --rope-scaling
  std::optional<double> factor;         // --rope-scale
  std::optional<double> base;           // --rope-freq-base
  std::optional<int> original_context;  // --yarn-orig-ctx
};

struct ModelOptions {
  KvType kv_type = KvType::f16;
  Placement placement = Placement::packed;
  RopeOverrides rope;
};

}  // namespace benthic
