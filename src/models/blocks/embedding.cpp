#include "models/blocks/embedding.h"

#include "base/error.h"

namespace benthic {

Embedding::Embedding(Loader& load, float scale)
    : table_(load.table("token_embd.weight", load.dimensions().hidden, load.vocabulary_size(), 1)), scale_(scale) {}

Rows Embedding::operator()(Step& step) const {
  const int width = static_cast<int>(table_.columns());
  const std::span<float> values = step.staging(width);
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
  const Rows rows = step.upload(values, width);
  if (scale_ != 1) step.backend().scale(rows, scale_, rows);
  return rows;
}

}  // namespace benthic
