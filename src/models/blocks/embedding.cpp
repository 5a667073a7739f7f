#include "models/blocks/embedding.h"

#include <algorithm>

#include "base/error.h"

namespace benthic {
namespace {

// Calls use(first_row, count, values) wherever a run reaches into an embedded span.
template <class Use>
void for_embedded_rows(const Step& step, size_t input_width, const Use& use) {
  int first_row = 0;
  for (const StepRun& part : step.runs()) {
    const int end = part.run.start + part.run.count;
    auto span = std::ranges::upper_bound(part.embedded, part.run.start, {}, &EmbeddedSpan::end);
    for (; span != part.embedded.end() && span->start < end; ++span) {
      BENTHIC_CHECK(span->values.size() == span->count * input_width);
      const int first = std::max(span->start, part.run.start);
      use(first_row + first - part.run.start, std::min(span->end(), end) - first,
          &span->values[(first - span->start) * input_width]);
    }
    first_row += part.run.count;
  }
}

}  // namespace

Embedding::Embedding(Loader& load, float scale)
    : table_(load.table("token_embd.weight", load.dimensions().hidden, load.vocabulary_size(), 1)),
      scale_(scale),
      deepstack_layers_(load.dimensions().deepstack_layers) {}

Rows Embedding::operator()(Step& step) const {
  const auto width = static_cast<size_t>(table_.columns());
  const std::span<float> values = step.staging(static_cast<int>(width));
  std::span<float> rest = values;
  for (const StepRun& part : step.runs()) {
    for (const Token token : part.tokens.subspan(part.run.start, part.run.count)) {
      if (token < 0 || token >= table_.rows()) {
        fail(ErrorKind::invalid_argument, "token {} is not in the model's vocabulary; ids run from 0 to {}", token,
             table_.rows() - 1);
      }
      table_.read_floats(token, rest.first(width));
      rest = rest.subspan(width);
    }
  }
  if (scale_ != 1) {
    for (float& value : values) value *= scale_;
  }
  const size_t input_width = width * (1 + deepstack_layers_);
  for_embedded_rows(step, input_width, [&](int first_row, int count, const float* given) {
    for (int row = 0; row < count; ++row)
      std::copy_n(given + row * input_width, width, &values[(first_row + row) * width]);
  });
  return step.upload(values, static_cast<int>(width));
}

void Embedding::add_deepstack(Step& step, int layer, Rows residual) const {
  if (layer >= deepstack_layers_) return;
  const auto width = static_cast<size_t>(table_.columns());
  const size_t input_width = width * (1 + deepstack_layers_);
  for_embedded_rows(step, input_width, [&](int first_row, int count, const float* given) {
    const Step::Scope scope(step);
    const std::span<float> values = step.staging(residual.width).first(count * width);
    for (int row = 0; row < count; ++row) {
      std::copy_n(given + row * input_width + (1 + layer) * width, width, &values[row * width]);
    }
    const Rows rows = residual.slice(first_row, count);
    step.backend().add(rows, step.upload(values, residual.width), rows);
  });
}

}  // namespace benthic
