// A GBNF grammar, or else a regular expression.

#include "fuzz/support/walk.h"
#include "text/grammar/builder.h"

namespace benthic::fuzz {

void try_input(std::string_view input) {
  succeeds([&] {
    GrammarBuilder builder;
    const bool is_gbnf = input.find("::=") != std::string_view::npos;
    walk(builder.build(is_gbnf ? builder.gbnf(input, &small_tokenizer()) : builder.regex(input)), seed_of(input));
  });
}

}  // namespace benthic::fuzz
