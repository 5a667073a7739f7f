#include "engine/placed_inserts.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "models/vision/encoder.h"

namespace benthic {
namespace {

void check_embeddings(const std::vector<float>& values, int tokens, int input_width) {
  if (values.size() != static_cast<size_t>(tokens) * input_width) {
    fail(ErrorKind::invalid_argument, "the embeddings of {} tokens have {} values; this model takes {} for each token",
         tokens, values.size(), input_width);
  }
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    fail(ErrorKind::invalid_argument, "the embeddings hold a value that is not a finite number");
  }
}

}  // namespace

void check_inserts(const Inserts& inserts, int prompt_tokens, int input_width, const VisionEncoder* encoder) {
  int free_from = 0;
  for (const auto& [start, insert] : inserts) {
    if (start < free_from || insert.tokens < 1 || insert.tokens > prompt_tokens - start) {
      fail(ErrorKind::invalid_argument, "the {} embedded tokens at {} must lie between {} and the prompt's end, {}",
           insert.tokens, start, free_from, prompt_tokens);
    }
    free_from = start + insert.tokens;
    if (insert.columns < (insert.embeddings ? 0 : 1) || (insert.columns > 0 && insert.tokens % insert.columns != 0)) {
      fail(ErrorKind::invalid_argument, "{} embedded tokens are no grid of {} columns", insert.tokens, insert.columns);
    }
    if (insert.embeddings) {
      check_embeddings(*insert.embeddings, insert.tokens, input_width);
    } else if (!insert.pixels || encoder == nullptr) {
      fail(ErrorKind::invalid_argument, "the prompt has an image, but no vision encoder is loaded; see --mmproj");
    }
  }
}

PlacedInserts::PlacedInserts(Inserts inserts, const VisionEncoder* encoder) {
  for (auto& [start, insert] : inserts) {
    const Hash source = insert.embeddings ? Hash() : encoder->identity();
    insert.content = Hasher().add(insert.content).add(source).add(insert.tokens).add(insert.columns).finish();
    spans_.push_back({.start = start, .count = insert.tokens, .columns = insert.columns});
    if (insert.embeddings) spans_.back().values = *insert.embeddings;
    inserts_.push_back(std::move(insert));
  }
  assign_positions();
}

size_t PlacedInserts::first_ending_after(int index) const {
  return std::ranges::upper_bound(spans_, index, {}, &EmbeddedSpan::end) - spans_.begin();
}

void PlacedInserts::assign_positions() {
  int saved = 0;  // tokens less positions, so far
  for (EmbeddedSpan& span : spans_) {
    span.position = span.start - saved;
    saved = span.end() - span.next_position();
  }
}

int PlacedInserts::ready_after(int length) const {
  for (const EmbeddedSpan& span : spans().subspan(first_ending_after(length))) {
    if (span.values.empty()) return std::max(0, span.start - length);
  }
  return std::numeric_limits<int>::max();
}

const Insert* PlacedInserts::awaited(int length) const {
  return ready_after(length) == 0 ? &inserts_[first_ending_after(length)] : nullptr;
}

void PlacedInserts::supply(int length, Embeddings embeddings) {
  const size_t index = first_ending_after(length);
  spans_[index].values = *embeddings;
  inserts_[index].embeddings = std::move(embeddings);
}

void PlacedInserts::release_before(int length) {
  // Those before the first that is already released were released with it.
  for (size_t index = first_ending_after(length); index-- > 0 && !spans_[index].values.empty();) {
    if (!inserts_[index].pixels) continue;
    spans_[index].values = {};
    inserts_[index].embeddings.reset();
  }
}

int PlacedInserts::start_of_whole(int index) const {
  const size_t found = first_ending_after(index);
  return found < spans_.size() ? std::min(index, spans_[found].start) : index;
}

int PlacedInserts::end_of_whole(int index) const {
  return start_of_whole(index) == index ? index : spans_[first_ending_after(index)].end();
}

void PlacedInserts::erase(int first, int count) {
  const auto from = static_cast<ptrdiff_t>(first_ending_after(first));
  const auto to = static_cast<ptrdiff_t>(first_ending_after(first + count));
  inserts_.erase(inserts_.begin() + from, inserts_.begin() + to);
  for (auto span = spans_.erase(spans_.begin() + from, spans_.begin() + to); span != spans_.end(); ++span)
    span->start -= count;
  assign_positions();
}

}  // namespace benthic
