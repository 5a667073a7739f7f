#pragma once

#include <memory>

namespace benthic {

class Tokenizer;

namespace grammar {
class TokenTables;
}

// A vocabulary arranged for computing masks. Make one for each model, when it is first needed. Copies are cheap, and
// any thread may use one.
class TokenIndex {
 public:
  explicit TokenIndex(const Tokenizer& tokenizer);

  const grammar::TokenTables& tables() const { return *tables_; }

 private:
  std::shared_ptr<const grammar::TokenTables> tables_;
};

}  // namespace benthic
