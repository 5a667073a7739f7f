#include "models/blocks/projections.h"

#include <array>

#include "base/error.h"

namespace benthic {

void Projections::add(Loader& load, const Part& part) {
  BENTHIC_CHECK(parts_.size() < kMostMatrices);
  parts_.push_back({load.matrix(part.name, columns_, part.rows), width_, part.rows});
  width_ += part.rows;
}

void Projections::add_pair(Loader& load, std::string_view joined, const Part& first, const Part& second) {
  if (load.has(joined)) {
    add(load, {joined, first.rows + second.rows});
  } else {
    add(load, first);
    add(load, second);
  }
}

Rows Projections::operator()(Step& step, Rows in) const {
  constexpr int kValuesPerCacheLine = 16;
  const Rows out = step.rows(round_up(width_, kValuesPerCacheLine)).columns(0, width_);
  std::array<Product, kMostMatrices> products{};
  for (size_t index = 0; index < parts_.size(); ++index) {
    const Placed& part = parts_[index];
    products[index] = {part.matrix, out.columns(part.first, part.rows)};
  }
  step.backend().matmul(in, std::span(products).first(parts_.size()));
  return out;
}

}  // namespace benthic
