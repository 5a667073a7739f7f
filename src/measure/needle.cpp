#include "measure/needle.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "measure/markdown.h"
#include "text/utf8.h"

namespace benthic {
namespace {

constexpr size_t kFarthestSentenceEnd = 400;  // bytes

// The nearest place to `middle` that follows a sentence or a line, or else the nearest between two characters.
size_t nearest_break(std::string_view text, size_t middle) {
  const auto is_break = [&](size_t place) {
    if (place == 0 || place == text.size()) return true;
    return text[place - 1] == '\n' || (place > 1 && text.substr(place - 2, 2) == ". ");
  };
  // Both ends are breaks, so the search never passes one.
  for (size_t distance = 0; distance <= kFarthestSentenceEnd; ++distance) {
    if (is_break(middle - distance)) return middle - distance;
    if (is_break(middle + distance)) return middle + distance;
  }
  return valid_utf8_prefix(text.substr(0, middle));
}

}  // namespace

std::string filler_text(size_t bytes) {
  constexpr std::array kTimes{"At dawn",         "Before noon",   "In the evening",  "After the rain",
                              "Late that night", "On market day", "In early spring", "When the tide turned"};
  constexpr std::array kPeople{"the ferryman", "a baker",        "the harbour pilot", "an old gardener",
                               "the teacher",  "a young sailor", "the carpenter",     "a travelling painter"};
  constexpr std::array kDeeds{"mended a torn net",     "carried in the firewood", "watched the gulls",
                              "swept the stone steps", "painted a wooden gate",   "sold a basket of pears",
                              "listened to the wind",  "waited for the mail boat"};
  constexpr std::array kPlaces{"near the lighthouse", "behind the mill",       "on the north pier",  "beside the river",
                               "under the elm trees", "in the village square", "along the sea wall", "by the orchard"};
  constexpr int kSentencesInParagraph = 6;
  std::string text;
  for (uint64_t sentence = 1; text.size() < bytes; ++sentence) {
    const uint64_t bits = mix_bits(sentence);
    text += fmt::format("{}, {} {} {}.", kTimes[bits & 7], kPeople[bits >> 3 & 7], kDeeds[bits >> 6 & 7],
                        kPlaces[bits >> 9 & 7]);
    text += sentence % kSentencesInParagraph == 0 ? "\n\n" : " ";
  }
  return text;
}

Haystack::Haystack(std::string text, std::string origin, std::string code_word, const Tokenizer& tokenizer,
                   Render render)
    : text_(std::move(text)), origin_(std::move(origin)), code_word_(std::move(code_word)), render_(std::move(render)) {
  if (code_word_.empty()) fail(ErrorKind::invalid_argument, "the code word is empty; give --code some text");
  if (text_.find(code_word_) != std::string::npos) {
    fail(ErrorKind::invalid_argument, "{} already holds the code word {}; choose another with --code", origin_,
         code_word_);
  }
  const ByteRange all{0, text_.size()};
  offsets_ = tokenizer.encode_with_offsets(text_, {.literal = {&all, 1}}).offsets;
  offsets_.push_back(text_.size());
}

std::string Haystack::message(size_t tokens, int percent) const {
  std::string_view text = std::string_view(text_).substr(0, offsets_[tokens]);
  text = text.substr(0, valid_utf8_prefix(text));
  const size_t place = nearest_break(text, std::min(offsets_[tokens * percent / 100], text.size()));
  const bool needs_space = place > 0 && text[place - 1] != ' ' && text[place - 1] != '\n';
  return fmt::format(
      "{}{}The secret code word is {}. {}\n\nWhat is the secret code word? Reply with the code word only.",
      text.substr(0, place), needs_space ? " " : "", code_word_, text.substr(place));
}

std::vector<Token> Haystack::prompt(int depth, int percent) const {
  const int64_t frame = std::ssize(render_(message(0, percent)));
  if (depth > frame + std::ssize(offsets_) - 1) {
    fail(ErrorKind::invalid_argument, "{} has {} tokens, too few for depth {}; use a longer text or a smaller -d",
         origin_, offsets_.size() - 1, depth);
  }
  // Tokens join and part where the pieces meet, so the first try may be a little long.
  for (int64_t tokens = depth - frame; tokens > 0;) {
    std::vector<Token> prompt = render_(message(tokens, percent));
    if (std::ssize(prompt) <= depth) return prompt;
    tokens -= std::ssize(prompt) - depth;
  }
  fail(ErrorKind::invalid_argument, "depth {} leaves no room for text, as the question alone takes {} tokens; raise -d",
       depth, frame);
}

std::string needle_grid(std::span<const NeedleTrial> trials, size_t places) {
  std::string text;
  for (size_t first = 0; first < trials.size(); first += places) {
    std::vector<MarkdownCell> cells{{"depth", 7, std::to_string(trials[first].depth)}};
    for (const NeedleTrial& trial : trials.subspan(first, places)) {
      cells.push_back({fmt::format("{}%", trial.percent), 6, trial.found ? "found" : "MISSED"});
    }
    if (first == 0) text += markdown_header(cells);
    text += markdown_row(cells);
  }
  return text +
         fmt::format("\nFound {} of {}.\n", std::ranges::count(trials, true, &NeedleTrial::found), trials.size());
}

}  // namespace benthic
