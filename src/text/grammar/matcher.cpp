#include "text/grammar/matcher.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "text/grammar/masker.h"
#include "text/grammar/recognizer.h"

namespace benthic {

using grammar::Operation;
using grammar::Recognizer;

class GrammarMatcher::Implementation {
 public:
  Implementation(Grammar source, TokenIndex tokens)
      : grammar(std::move(source)),
        index(std::move(tokens)),
        recognizer(grammar.network()),
        masker(grammar.network(), index.tables(), recognizer),
        state(recognizer.start()) {}

  // Comes before any steps, while no state is in use but `state` and `other`.
  void begin_work(Recognizer::State* other = nullptr) {
    recognizer.renew_budget();
    if (!recognizer.is_crowded()) return;
    recognizer.keep_only(other != nullptr ? std::vector{&state, other} : std::vector{&state});
    masker.forget();
  }

  Recognizer::State after(Token token) {
    begin_work();
    const std::string_view text = index.tables().text_of(token);
    const Recognizer::State as_text = text.empty() ? Recognizer::dead : recognizer.after(state, text);
    return recognizer.either(as_text, recognizer.after_token(state, token, !text.empty()));
  }

  bool move_to(Recognizer::State next) {
    if (next == Recognizer::dead) return false;
    state = next;
    return true;
  }

  std::optional<uint8_t> only_byte(Recognizer::State from) const {
    std::optional<uint8_t> byte;
    for (const grammar::Item& item : recognizer.items(from)) {
      const grammar::Instruction& instruction = grammar.network().instructions[item.address];
      if (instruction.operation == Operation::run) continue;
      if (instruction.operation != Operation::bytes) return std::nullopt;
      for (const grammar::ByteEdge& edge : grammar.network().edges_of(instruction)) {
        if (edge.first != edge.last || byte.value_or(edge.first) != edge.first) return std::nullopt;
        byte = edge.first;
      }
    }
    return byte;
  }

  const Grammar grammar;
  const TokenIndex index;
  Recognizer recognizer;
  grammar::Masker masker;
  Recognizer::State state;
};

GrammarMatcher::GrammarMatcher(Grammar grammar, TokenIndex index) {
  const Token highest = grammar.network().highest_token;
  if (std::cmp_greater_equal(highest, index.tables().size())) {
    fail(ErrorKind::invalid_argument, "the grammar names token {}, but the vocabulary has only {} tokens", highest,
         index.tables().size());
  }
  implementation_ = std::make_unique<Implementation>(std::move(grammar), std::move(index));
}

GrammarMatcher::GrammarMatcher(GrammarMatcher&&) noexcept = default;
GrammarMatcher& GrammarMatcher::operator=(GrammarMatcher&&) noexcept = default;
GrammarMatcher::~GrammarMatcher() = default;

bool GrammarMatcher::accept(Token token) { return implementation_->move_to(implementation_->after(token)); }

bool GrammarMatcher::accept_bytes(std::string_view bytes) {
  Implementation& self = *implementation_;
  Recognizer::State next = self.state;
  constexpr size_t token_length = 16;  // the budget of work is a token's
  for (size_t at = 0; at < bytes.size() && next != Recognizer::dead; at += token_length) {
    self.begin_work(&next);
    next = self.recognizer.after(next, bytes.substr(at, token_length));
  }
  return self.move_to(next);
}

void GrammarMatcher::reset() {
  implementation_->recognizer.renew_budget();
  implementation_->state = implementation_->recognizer.start();
}

bool GrammarMatcher::is_complete() const { return implementation_->recognizer.is_complete(implementation_->state); }

bool GrammarMatcher::can_continue() const {
  const Implementation& self = *implementation_;
  return std::ranges::any_of(self.recognizer.items(self.state), [&](const grammar::Item& item) {
    const Operation operation = self.grammar.network().instructions[item.address].operation;
    return operation != Operation::finish && operation != Operation::run;
  });
}

bool GrammarMatcher::allows(Token token) { return implementation_->after(token) != Recognizer::dead; }

std::span<const uint64_t> GrammarMatcher::mask() {
  implementation_->begin_work();
  return implementation_->masker.mask(implementation_->state);
}

std::string GrammarMatcher::forced_bytes(size_t limit) {
  Implementation& self = *implementation_;
  self.begin_work();
  std::string forced;
  for (Recognizer::State state = self.state; forced.size() < limit;) {
    const std::optional<uint8_t> byte = self.only_byte(state);
    if (!byte) break;
    forced += static_cast<char>(*byte);
    state = self.recognizer.after(state, *byte);
  }
  return forced;
}

}  // namespace benthic
