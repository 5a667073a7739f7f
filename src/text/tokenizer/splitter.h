#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace benthic {

// A known way to cut text into words before merging.
struct SplitterKind {
  std::string_view name;  // the value of tokenizer.ggml.pre
  std::string_view pattern;
  // What the name implies in a GGUF file that does not say.
  bool ignore_merges = false;
  bool nfc = false;
  bool add_bos = false;
};

// Null if unknown.
const SplitterKind* find_splitter_by_pattern(std::string_view pattern);
// Knows other models' names for the same splitters too. Throws if unknown.
const SplitterKind& splitter_named(std::string_view name, std::string_view origin);
// For error messages.
std::string known_splitters();

class Splitter {
 public:
  explicit Splitter(const SplitterKind& kind);
  ~Splitter();

  // The words cover all of `text`, which must be valid UTF-8.
  void split(std::string_view text, const std::function<void(std::string_view word)>& visit) const;

 private:
  struct Compiled;
  std::unique_ptr<Compiled> compiled_;
};

}  // namespace benthic
