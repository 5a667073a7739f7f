#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "text/grammar/recognizer.h"
#include "text/grammar/token_tables.h"

namespace benthic::grammar {

// Finds the tokens that a recognizer's states allow, and remembers the latest answers.
class Masker {
 public:
  Masker(const Network& network, const TokenTables& tables, Recognizer& recognizer)
      : network_(network), tables_(tables), recognizer_(recognizer) {}

  const Mask& mask(Recognizer::State state);
  // For when the states get new numbers.
  void forget();

 private:
  using State = Recognizer::State;

  struct Remembered {
    State state = Recognizer::dead;
    size_t last_use = 0;
    Mask mask;
  };

  struct Promise {
    const Run* run = nullptr;
    size_t length = 0;   // in characters
    bool exact = false;  // the state allows no longer text of them
  };

  struct Siblings {
    std::span<const TokenTrie::Branch> branches;
    State state;
  };

  std::optional<Promise> best_promise(State state) const;
  void set_to_text(State state, Mask& mask);
  void add_trie(const TokenTrie& trie, State state, Mask& mask);
  void add_named_tokens(State state, Mask& mask) const;

  const Network& network_;
  const TokenTables& tables_;
  Recognizer& recognizer_;
  std::vector<Remembered> remembered_;
  size_t uses_ = 0;
  std::vector<Siblings> unvisited_;
};

}  // namespace benthic::grammar
