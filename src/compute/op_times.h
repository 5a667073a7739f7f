#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compute/backend.h"

// What the back ends' profiles have in common.

namespace benthic {

// The index of this op's entry, which is added if it is new. `variant` says which of the kernels of `family` ran.
size_t place_of_op(std::vector<OpTime>& times, std::string_view op, std::string_view family, std::string_view variant);

// A matrix product's variant, such as "Q8_0 576x960".
std::string product_variant(TensorType type, const Rows& in, std::span<const Product> products);

}  // namespace benthic
