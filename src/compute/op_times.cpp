#include "compute/op_times.h"

#include <fmt/core.h>

#include <algorithm>

namespace benthic {

size_t place_of_op(std::vector<OpTime>& times, std::string_view op, std::string_view family, std::string_view variant) {
  const std::string kernel = fmt::format("{}{}{}", family, variant.empty() ? "" : " ", variant);
  auto time =
      std::ranges::find_if(times, [&](const OpTime& known) { return known.op == op && known.kernel == kernel; });
  if (time == times.end()) time = times.insert(time, {std::string(op), kernel});
  return time - times.begin();
}

std::string product_variant(TensorType type, const Rows& in, std::span<const Product> products) {
  int rows = 0;
  for (const Product& product : products) rows += product.matrix->rows;
  return fmt::format("{} {}x{}", type_info(type).name, in.width, rows);
}

}  // namespace benthic
