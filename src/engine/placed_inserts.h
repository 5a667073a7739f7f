#pragma once

#include <span>
#include <vector>

#include "engine/insert.h"
#include "models/model.h"

namespace benthic {

class VisionEncoder;

// Throws if the inserts overlap, leave the prompt or do not suit the model. `encoder` may be null.
void check_inserts(const Inserts& inserts, int prompt_tokens, int input_width, const VisionEncoder* encoder);

// The inserts of one sequence, at their present places in its history.
class PlacedInserts {
 public:
  PlacedInserts() = default;
  // An image's content comes to cover the encoder and the grid too.
  PlacedInserts(Inserts inserts, const VisionEncoder* encoder);

  std::span<const EmbeddedSpan> spans() const { return spans_; }
  const Insert& at(size_t index) const { return inserts_[index]; }

  // How many tokens from `length` on have their embeddings.
  int ready_after(int length) const;
  // The image that the token at `length` belongs to, if it has yet to be encoded.
  const Insert* awaited(int length) const;
  void supply(int length, Embeddings embeddings);
  // Lets go of the embeddings of images that lie wholly before `length`.
  void release_before(int length);

  // `index` itself, unless it is inside an insert.
  int start_of_whole(int index) const;
  int end_of_whole(int index) const;
  // Neither end of the range may be inside an insert.
  void erase(int first, int count);

 private:
  size_t first_ending_after(int index) const;
  void assign_positions();

  std::vector<EmbeddedSpan> spans_;
  std::vector<Insert> inserts_;  // one for each span
};

}  // namespace benthic
