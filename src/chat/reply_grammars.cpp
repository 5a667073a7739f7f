#include "chat/reply_grammars.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "chat/variables.h"
#include "text/grammar/builder.h"

namespace benthic {
namespace {

constexpr size_t kMostGrammars = 512;

// Writes the parts of a call exactly as the template does, so the next prompt repeats the tokens of the reply.
class CallWriter {
 public:
  using Node = GrammarBuilder::Node;

  explicit CallWriter(const ReplyRules& rules) : rules_(rules), syntax_(rules.syntax.calls) {}

  Grammar first_heading() { return builder_.build(heading(syntax_.opener + syntax_.lead)); }

  Grammar next_heading() {
    if (syntax_.is_list) return builder_.build(heading(syntax_.separator.substr(1)));
    // Some templates end the last call with the separator too.
    const Node separator = builder_.optional(builder_.literal(syntax_.separator));
    if (!rules_.parallel_calls) return builder_.build(separator);
    return builder_.build(builder_.choice({separator, heading(syntax_.separator + syntax_.opener + syntax_.lead)}));
  }

  Grammar body(std::string_view schema, const SchemaOptions& options) {
    std::vector<Node> parts{after_name(), arguments(schema, options)};
    // The template shows the calls in a list with their ids, so a model may write one.
    if (syntax_.is_list) parts.push_back(builder_.regex(R"((, "id": "[a-zA-Z0-9]{9}")?)"));
    parts.push_back(with_markers(syntax_.after_arguments));
    if (syntax_.is_list) parts.push_back(builder_.regex(rules_.parallel_calls ? "[,\\]]" : "\\]"));
    return builder_.build(builder_.sequence(std::move(parts)));
  }

 private:
  Node with_markers(std::string_view text) {
    std::vector<Node> parts;
    for (const Token token : rules_.markers) {
      const std::string_view marker = rules_.tokenizer.piece(token);
      const size_t found = text.find(marker);
      if (found == std::string_view::npos || syntax_.is_spelt_out) continue;
      parts.insert(parts.end(), {builder_.literal(text.substr(0, found)), builder_.token(token)});
      text.remove_prefix(found + marker.size());
    }
    parts.push_back(builder_.literal(text));
    return builder_.sequence(std::move(parts));
  }

  Node heading(const std::string& start) {
    std::vector<Node> names;
    names.reserve(rules_.tools.size());
    for (const Tool& tool : rules_.tools) names.push_back(builder_.literal(syntax_.spelling(tool.name)));
    return builder_.sequence(
        {with_markers(start + syntax_.before_name), builder_.choice(std::move(names)), after_name()});
  }

  Node after_name() {
    const Node end = with_markers(syntax_.after_name);
    if (!syntax_.has_id) return end;
    return builder_.sequence({with_markers(kCallIdMarker), builder_.regex("[a-zA-Z0-9]{9}"), end});
  }

  Node arguments(std::string_view schema, const SchemaOptions& options) {
    if (syntax_.style != CallSyntax::Style::tagged) return builder_.json_object(schema, options);
    return builder_.tagged_object(schema, options,
                                  {.before_name = builder_.literal(kParameterStart),
                                   .after_name = builder_.literal(">\n"),
                                   .after_value = builder_.literal(fmt::format("\n{}\n", kParameterEnd)),
                                   .ender = std::string(kParameterEnd)});
  }

  const ReplyRules& rules_;
  const CallSyntax& syntax_;
  GrammarBuilder builder_;
};

void add_syntax(Hasher& hasher, const ReplyRules& rules) {
  const CallSyntax& calls = rules.syntax.calls;
  for (const std::string* text :
       {&calls.opener, &calls.lead, &calls.before_name, &calls.after_name, &calls.after_arguments, &calls.separator}) {
    hasher.add_text(*text);
  }
  hasher.add(calls.has_id).add(calls.is_spelt_out).add(rules.parallel_calls);
}

Hash heading_key(std::string_view kind, const ReplyRules& rules) {
  Hasher hasher;
  add_syntax(hasher.add_text(kind), rules);
  for (const Tool& tool : rules.tools) hasher.add_text(tool.name);
  return hasher.finish();
}

}  // namespace

Grammar ReplyGrammars::answer(const ReplyOptions& options) {
  Hasher hasher;
  hasher.add_text("answer").add_text(options.json_schema).add(options.strict_schema).add_text(options.grammar);
  return remembered(hasher.finish(), [&] {
    if (!options.grammar.empty()) return Grammar::from_gbnf(options.grammar, &tokenizer_);
    Grammar grammar = Grammar::from_json_schema(options.json_schema, {.strict = options.strict_schema});
    for (const std::string& line : grammar.relaxed()) notice("{}", line);
    return grammar;
  });
}

Grammar ReplyGrammars::first_heading(const ReplyRules& rules) {
  return remembered(heading_key("first", rules), [&] { return CallWriter(rules).first_heading(); });
}

Grammar ReplyGrammars::next_heading(const ReplyRules& rules) {
  return remembered(heading_key("next", rules), [&] { return CallWriter(rules).next_heading(); });
}

Grammar ReplyGrammars::body(const ReplyRules& rules, const Tool& tool) {
  Hasher hasher;
  add_syntax(hasher.add_text("body").add_text(tool.parameters).add(tool.strict), rules);
  return remembered(hasher.finish(), [&] {
    const SchemaOptions options{.name = fmt::format("the schema of the tool '{}'", tool.name),
                                .strict = tool.strict,
                                .any_order = true,
                                .fixed_spacing = true};
    try {
      return CallWriter(rules).body(schema_of(tool), options);
    } catch (const Error& error) {
      if (tool.strict) throw;
      notice("{}; its arguments may be any object", error.what());
      return CallWriter(rules).body("{}", options);
    }
  });
}

GrammarMatcher ReplyGrammars::matcher(Grammar grammar) {
  std::call_once(index_made_, [this] { index_.emplace(tokenizer_); });
  BENTHIC_CHECK(index_.has_value());
  return {std::move(grammar), *index_};
}

std::span<const Token> ReplyGrammars::tokens_starting_with(std::string_view start) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = by_first_byte_.try_emplace(start.front());
  std::vector<Token>& tokens = entry->second;
  if (is_new) {
    for (Token token = 0; std::cmp_less(token, tokenizer_.size()); ++token) {
      if (tokenizer_.piece(token).starts_with(start.front())) tokens.push_back(token);
    }
    std::ranges::sort(tokens, {}, [&](Token token) { return tokenizer_.piece(token); });
  }
  const auto start_of = [&](Token token) { return tokenizer_.piece(token).substr(0, start.size()); };
  const auto found = std::ranges::equal_range(tokens, start, {}, start_of);
  return {found.begin(), found.end()};
}

// Compiling holds no lock, so one request's large schema does not hold up another's tokens.
Grammar ReplyGrammars::remembered(Hash key, const std::function<Grammar()>& compile) {
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find(recent_, key, &std::pair<Hash, Grammar>::first);
  if (found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
    return found->second;
  }
  lock.unlock();
  Grammar grammar = compile();
  lock.lock();
  recent_.emplace_front(key, grammar);
  if (recent_.size() > kMostGrammars) recent_.pop_back();
  return grammar;
}

}  // namespace benthic
