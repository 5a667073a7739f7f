#include "text/tokenizer/normalizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "text/tokenizer/spelling.h"
#include "text/utf8.h"

namespace benthic {
namespace {

// Whether NFC might join or reorder a character with what comes before it.
bool attaches_backward(char32_t character) {
  if (character < 0x300) return false;
  const bool hangul_vowel = character >= 0x1161 && character <= 0x1175;
  const bool hangul_final = character >= 0x11A8 && character <= 0x11C2;
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(character));
  return hangul_vowel || hangul_final || category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC;
}

// A character and all that attach to it. NFC treats each such cluster on its own.
std::string_view first_cluster(std::string_view text) {
  size_t length = first_character(text).length;
  while (length < text.size()) {
    const Character next = first_character(text.substr(length));
    if (!attaches_backward(next.code_point)) break;
    length += next.length;
  }
  return text.substr(0, length);
}

// Takes utf8proc's steps one by one, because its own ordering of marks needs quadratic time.
class Composer {
 public:
  // Valid until the next call.
  std::string_view compose(std::string_view cluster) {
    decompose(cluster);
    order_marks();
    const auto count = utf8proc_normalize_utf32(characters_.data(), std::ssize(characters_), options);
    BENTHIC_CHECK(count >= 0);
    composed_.clear();
    for (const int32_t character : std::span(characters_).first(count)) append_utf8(composed_, character);
    return composed_;
  }

 private:
  static constexpr auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);

  static int combining_class(int32_t character) { return utf8proc_get_property(character)->combining_class; }

  void decompose(std::string_view cluster) {
    characters_.clear();
    while (!cluster.empty()) {
      const Character character = first_character(cluster);
      cluster.remove_prefix(character.length);
      int32_t parts[8];  // a canonical decomposition has at most four
      const auto count = utf8proc_decompose_char(static_cast<int32_t>(character.code_point), parts, std::size(parts),
                                                 options, nullptr);
      BENTHIC_CHECK(count >= 0 && count <= std::ssize(parts));
      for (const int32_t part : std::span(parts).first(count)) characters_.push_back(part);
    }
  }

  void order_marks() {
    const auto end = characters_.end();
    for (auto run = characters_.begin(); run != end;) {
      run = std::find_if(run, end, combining_class);
      const auto run_end = std::find_if_not(run, end, combining_class);
      if (run_end - run > 1) std::ranges::stable_sort(run, run_end, {}, combining_class);
      run = run_end;
    }
  }

  std::vector<int32_t> characters_;
  std::string composed_;
};

}  // namespace

NormalizedText::NormalizedText(std::string_view original, Normalization steps) {
  text_.reserve(original.size() + 1);
  if (steps.space_prefix) rewrite(original, {0, 0}, " ");

  Composer composer;
  size_t position = 0;
  while (steps.nfc || steps.space_signs) {
    // Both steps leave all below U+0300 alone, though a mark may attach to the last such character.
    const size_t scanned = position;
    while (position < original.size() && static_cast<uint8_t>(original[position]) < 0xCC) ++position;
    if (position == original.size()) break;
    const Character character = first_character(original.substr(position));
    if (steps.space_signs && original.substr(position).starts_with(space_sign)) {
      rewrite(original, {position, position + character.length}, " ");
    } else if (steps.nfc) {
      if (position > scanned && attaches_backward(character.code_point)) {
        position -= last_character(original.substr(0, position)).length;
      }
      const std::string_view cluster = first_cluster(original.substr(position));
      const std::string_view composed = composer.compose(cluster);
      if (composed != cluster) rewrite(original, {position, position + cluster.size()}, composed);
      position += cluster.size();
      continue;
    }
    position += character.length;
  }
  rewrite(original, {original.size(), original.size()}, {});
}

void NormalizedText::rewrite(std::string_view original, ByteRange range, std::string_view replacement) {
  const size_t copied = rewrites_.empty() ? 0 : rewrites_.back().original.end;
  text_ += original.substr(copied, range.begin - copied);
  rewrites_.push_back({range, {text_.size(), text_.size() + replacement.size()}});
  text_ += replacement;
}

size_t NormalizedText::original_offset(size_t offset) const {
  const auto after =
      std::ranges::upper_bound(rewrites_, offset, {}, [](const Rewrite& rewrite) { return rewrite.normalized.begin; });
  if (after == rewrites_.begin()) return offset;
  const Rewrite& last = *std::prev(after);
  return offset < last.normalized.end ? last.original.begin : last.original.end + (offset - last.normalized.end);
}

}  // namespace benthic
