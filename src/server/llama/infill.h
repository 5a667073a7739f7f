#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/metadata.h"
#include "text/tokenizer.h"

namespace benthic::llama {

// Code with a gap to fill. All of it reaches the model as plain text.
struct Gap {
  struct File {
    std::string name;
    std::string text;
  };

  std::string prefix;
  std::string suffix;
  std::vector<File> other_files;  // the most relevant last
};

// A model's fill-in-the-middle prompt.
class InfillFormat {
 public:
  // Takes the tokens that the metadata names, or else those with a known spelling. Throws if the model has none.
  InfillFormat(Tokenizer tokenizer, const Metadata& metadata);

  // To stay within `limit` tokens it drops other files, first to last, and then the code farthest from the gap.
  std::vector<Token> prompt(const Gap& gap, int limit) const;
  // A model that has filled the gap may go on to another file, instead of ending its text.
  std::vector<Token> stop_tokens() const;

 private:
  std::vector<Token> plain(std::string_view text) const;
  std::vector<Token> headed(std::optional<Token> marker, const std::string& text) const;
  std::vector<Token> other_files(const std::vector<Gap::File>& files, size_t room) const;

  Tokenizer tokenizer_;
  std::optional<Token> prefix_;
  std::optional<Token> suffix_;
  std::optional<Token> middle_;
  std::optional<Token> padding_;
  std::optional<Token> repository_;
  std::optional<Token> file_;
};

}  // namespace benthic::llama
