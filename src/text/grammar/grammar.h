#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace benthic {

class Tokenizer;

namespace grammar {
struct Network;
}

struct SchemaOptions {
  std::string name = "the JSON schema";  // what errors call it
  // A keyword that cannot be enforced is an error that names its path. Otherwise it is ignored.
  bool strict = false;
  // Properties may come in any order, as suits a tool's arguments. Otherwise they come in the schema's.
  bool any_order = false;
  // The only white space is one space after each ',' and ':', as chat templates write JSON.
  bool fixed_spacing = false;
};

// A compiled language; see docs/tools.md. It is immutable: copies are cheap, and any thread may use one. It is never
// empty. Whatever makes one throws an invalid_argument Error for bad input.
class Grammar {
 public:
  // Without a tokenizer, tokens can be named only by their ids.
  static Grammar from_gbnf(std::string_view source, const Tokenizer* tokenizer = nullptr,
                           std::string_view name = "the grammar");
  // One JSON value, with no white space around it.
  static Grammar from_json_schema(std::string_view schema, const SchemaOptions& options = {});

  // A line for each keyword of a schema that is not enforced, with its path and the reason; the first 32 of each
  // schema.
  std::span<const std::string> relaxed() const;

  const grammar::Network& network() const { return *network_; }

 private:
  friend class GrammarBuilder;
  explicit Grammar(std::shared_ptr<const grammar::Network> network) : network_(std::move(network)) {}

  std::shared_ptr<const grammar::Network> network_;
};

}  // namespace benthic
