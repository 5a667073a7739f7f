// Changing bytes at random seldom leaves valid JSON. Most of these changes replace, add or remove a whole value.

#include <algorithm>
#include <random>
#include <string>
#include <string_view>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t capacity);

namespace {

// clang-format off
constexpr std::string_view kTellingValues[] = {
    "null", "true", "false", "\"\"", "[]", "{}", "[[]]", "[null]", "[{}]", "\"\\u0000\"", "\"\\ud83d\\ude00\"",
    "0", "1", "2", "3", "-1", "7", "8", "16", "31", "32", "33", "64", "255", "256", "1024", "65536", "16777216",
    "2147483647", "2147483648", "-2147483649", "4294967295", "4294967296", "9223372036854775807",
    "-9223372036854775808", "18446744073709551615", "0.5", "-0.0", "1e-320", "1e19", "1e39", "-1e308", "1e999"};
// clang-format on

struct Place {
  size_t member;  // where its key starts, or else the value
  size_t begin;
  size_t end;
};

size_t end_of_string(std::string_view text, size_t at) {
  for (++at; at < text.size() && text[at] != '"';) at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

// Of every value. The text may be broken, or hold several documents.
std::vector<Place> places_in(std::string_view text) {
  constexpr size_t kNone = std::string_view::npos;
  std::vector<Place> places;
  std::vector<Place> open;
  size_t key = kNone;
  for (size_t at = 0; (at = text.find_first_not_of(" \n,:", at)) != kNone;) {
    Place place{std::min(key, at), at, at + 1};
    key = kNone;
    if (text[at] == '{' || text[at] == '[') {
      open.push_back(place);
    } else if (text[at] != '}' && text[at] != ']') {
      place.end = text[at] == '"' ? end_of_string(text, at) : std::min(text.find_first_of(" \n,]}", at), text.size());
      if (text.substr(place.end).starts_with(':')) {
        key = at;
      } else if (!open.empty()) {
        places.push_back(place);
      }
    } else if (!open.empty()) {
      places.push_back({open.back().member, open.back().begin, place.end});
      open.pop_back();
    }
    at = place.end;
  }
  return places;
}

class Mutator {
 public:
  Mutator(std::string_view text, unsigned seed) : text_(text), places_(places_in(text)), random_(seed) {}

  bool wants_bytes() { return places_.empty() || random_() % 8 == 0; }

  void mutate() {
    const Place place = pick(places_);
    switch (random_() % 6) {
      case 0:
        return replace(place.begin, place.end, kTellingValues[random_() % std::size(kTellingValues)]);
      case 1:
        return remove(place);
      case 2:
        return replace(place.begin, place.end, "[" + text_.substr(place.begin, place.end - place.begin) + "]");
      case 3:
        return mutate_inside(place);
      default:
        return take_from(std::string(text_));
    }
  }

  // Puts one of the donor's values in place of one of ours, or one of its members before one of ours.
  void take_from(std::string_view donor) {
    const std::vector<Place> offered = places_in(donor);
    if (places_.empty() || offered.empty()) return;
    const Place place = pick(places_);
    const Place gift = pick(offered);
    if (random_() % 3 == 0 || (gift.member == gift.begin) != (place.member == place.begin)) {
      replace(place.begin, place.end, donor.substr(gift.begin, gift.end - gift.begin));
    } else {
      replace(place.member, place.member, std::string(donor.substr(gift.member, gift.end - gift.member)) + ",");
    }
  }

  size_t copy_to(char* data, size_t capacity) const { return text_.copy(data, capacity); }

 private:
  Place pick(const std::vector<Place>& places) { return places[random_() % places.size()]; }

  void replace(size_t begin, size_t end, std::string_view text) { text_.replace(begin, end - begin, text); }

  void remove(Place place) {
    if (text_[place.end] == ',') {
      ++place.end;
    } else if (place.member > 0 && text_[place.member - 1] == ',') {
      --place.member;
    }
    replace(place.member, place.end, "");
  }

  // Changes the bytes of a number, or those between the quotes of a string or a key.
  void mutate_inside(Place place) {
    if (place.member != place.begin && (text_[place.begin] == '{' || random_() % 4 == 0)) {
      place = {place.member, place.member, place.begin - 1};
    }
    const size_t quote = text_[place.begin] == '"' && place.end - place.begin > 1 ? 1 : 0;
    std::string inside = text_.substr(place.begin + quote, place.end - place.begin - 2 * quote);
    const size_t size = inside.size();
    inside.resize(size + 64);
    inside.resize(LLVMFuzzerMutate(inside.data(), size, inside.size()));
    replace(place.begin + quote, place.end - quote, inside);
  }

  std::string text_;
  std::vector<Place> places_;
  std::minstd_rand random_;
};

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t capacity, unsigned seed) {
  Mutator mutator({data, size}, seed);
  if (mutator.wants_bytes()) return LLVMFuzzerMutate(data, size, capacity);
  mutator.mutate();
  return mutator.copy_to(data, capacity);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const char* first, size_t first_size, const char* second,
                                            size_t second_size, char* out, size_t capacity, unsigned seed) {
  Mutator mutator({first, first_size}, seed);
  mutator.take_from({second, second_size});
  return mutator.copy_to(out, capacity);
}
