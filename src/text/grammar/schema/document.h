#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/grammar/grammar.h"
#include "text/grammar/schema/schema.h"

namespace benthic::grammar {

// A JSON Schema's text, the Schemas in it, and the accounts of one compilation.
class Document {
 public:
  // Of JSON's own nesting, and of schemas that apply one another to the same value.
  static constexpr int max_depth = 128;

  // What is not enforced is appended to `relaxed`.
  Document(std::string_view text, const SchemaOptions& options, std::vector<std::string>& relaxed);
  ~Document();

  // Reads the schema at a JSON pointer, and all that it leads to.
  const Schema& read(std::string_view pointer);

  // For the reader of keywords. A schema's own keywords are read later.
  const Schema* schema_of(const Json& source);
  // Null if the reference leads out of the document.
  const Schema* resolve(const Schema& from, std::string_view reference);
  // Throws an `unsupported` Error.
  const Language* pattern(const std::string& source);

  // Notes that a keyword is not enforced, which for a strict schema is an error.
  void relax(const Schema& schema, std::string_view keyword, std::string_view reason);
  // Throws once the schema has taken too much work. A step is about a microsecond.
  void spend(size_t steps);
  // Makes a Language, and pays for it. There is none if it would be too large.
  std::optional<Language> attempt(const std::function<Language()>& make, std::string* reason = nullptr);
  void check_depth(const Schema& schema, int depth) const;
  // Such as "#/properties/name".
  std::string path_of(const Schema& schema) const;

 private:
  const Json* find(std::string_view pointer) const;
  const Json* find_anchor(std::string_view name);

  const SchemaOptions& options_;
  std::vector<std::string>& relaxed_;
  std::unique_ptr<const Json> root_;
  std::map<const Json*, Schema> schemas_;
  std::deque<Schema*> unread_;
  std::map<std::string, Language> patterns_;
  std::map<std::string_view, const Json*> anchors_;
  std::set<std::pair<const Schema*, std::string>> reported_;
  size_t steps_ = 0;
};

}  // namespace benthic::grammar
