#include "text/grammar/schema/writer.h"

#include <deque>
#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "text/grammar/regex.h"
#include "text/grammar/schema/exclusions.h"
#include "text/grammar/schema/notation.h"
#include "text/grammar/schema/strings.h"
#include "text/grammar/schema/values.h"

namespace benthic::grammar {
namespace {

using Tags = GrammarBuilder::Tags;

enum class Role {
  value,
  arguments,  // an object; between tags, if there are any
  bare,       // the value of a property between tags
};

class Writer {
 public:
  Writer(Expressions& expressions, std::string_view text, const SchemaOptions& options, const Tags* tags)
      : expressions_(expressions),
        options_(options),
        tags_(tags),
        document_(text, options, expressions.relaxed),
        shapes_(document_),
        notation_(expressions, options.fixed_spacing) {
    if (tags != nullptr) bare_text_ = Language(Automaton::without(tags->ender));
  }

  Node write(std::string_view pointer, Role role) {
    const Node root = value({&document_.read(pointer)}, role);
    for (; current_ < jobs_.size(); ++current_) {
      const Job& job = jobs_[current_];
      std::vector<Node> alternatives;
      for (const Shape& shape : shapes_.of(job.schemas)) add_shape(shape, job.role, alternatives);
      expressions_.define(job.node, expressions_.choice(std::move(alternatives)));
    }
    expressions_.settle();
    if (!expressions_.is_possible(root)) fail_as_unsatisfiable();
    return root;
  }

 private:
  // Each conjunction is written once and later, so recursion in a schema takes no stack.
  struct Job {
    Conjunction schemas;
    Role role;
    Node node;
    std::vector<size_t> needs;  // the jobs for its required properties and items
  };

  Node value(Conjunction schemas, Role role, bool is_needed = false) {
    const auto [entry, is_new] = job_numbers_.try_emplace({schemas, role}, jobs_.size());
    if (is_new) jobs_.push_back({std::move(schemas), role, expressions_.declare()});
    if (is_needed) jobs_[current_].needs.push_back(entry->second);
    document_.spend(4);
    return jobs_[entry->second].node;
  }

  [[noreturn]] void fail_as_unsatisfiable() const {
    const auto is_cause = [&](size_t job) { return !expressions_.is_possible(jobs_[job].node); };
    size_t job = 0;
    std::set<size_t> visited;
    while (visited.insert(job).second) {
      const auto cause = std::ranges::find_if(jobs_[job].needs, is_cause);
      if (cause == jobs_[job].needs.end()) {
        fail(ErrorKind::invalid_argument, "{} cannot be satisfied: no {} is valid for {}", options_.name,
             jobs_[job].role == Role::arguments ? "object" : "value", document_.path_of(*jobs_[job].schemas[0]));
      }
      job = *cause;
    }
    fail(ErrorKind::invalid_argument, "{} cannot be satisfied: a value for {} must hold another, without end",
         options_.name, document_.path_of(*jobs_[job].schemas[0]));
  }

  // Keeps only these types, and deals with the keywords that are not a part of any one type's grammar.
  Shape narrowed(Shape shape, Types types) {
    document_.spend(shape.cost());
    shape.types &= types;
    if (const auto* values = shape.values()) {
      Types listed = 0;
      for (const Json* value : *values) listed |= type_of(*value);
      shape.types &= listed;
    } else {
      enforce_exclusions(document_, shapes_, shape);
    }
    for (const Schema* part : shape.parts) {
      for (const auto& [keyword, applies_to, reason] : part->unenforced) {
        if ((applies_to & shape.types) != 0) document_.relax(*part, keyword, reason);
      }
    }
    return shape;
  }

  std::vector<const Json*> valid_values(const Shape& shape) {
    std::vector<const Json*> values = *shape.values();
    std::erase_if(values, [&](const Json* value) { return !is_valid(document_, *value, shape); });
    return values;
  }

  void add_shape(const Shape& wide, Role role, std::vector<Node>& alternatives) {
    const Shape shape = narrowed(wide, role == Role::arguments ? type::object : type::any);
    if (shape.values() != nullptr) {
      for (const Json* listed : valid_values(shape)) alternatives.push_back(constant(*listed, role));
      return;
    }
    const auto has = [&](Types types) { return (shape.types & types) != 0; };
    if (has(type::null | type::boolean)) alternatives.push_back(notation_.keywords(shape.types, role == Role::bare));
    if (has(type::number)) alternatives.push_back(number(shape));
    if (has(type::string)) alternatives.push_back(string(shape, role == Role::bare));
    if (has(type::array)) alternatives.push_back(array(shape));
    if (has(type::object)) alternatives.push_back(object(shape, role));
  }

  Node constant(const Json& listed, Role role) {
    if (role == Role::value || tags_ == nullptr) return notation_.json_value(listed);
    return role == Role::bare ? notation_.bare_value(listed, *tags_) : notation_.tagged_value(listed, *tags_);
  }

  Node number(const Shape& shape) {
    uint64_t step = (shape.types & type::fraction) == 0 ? 1 : 0;
    for (const Schema* part : shape.parts) {
      if (part->multiple_of == 0) continue;
      const uint64_t common = std::lcm(std::max<uint64_t>(step, 1), part->multiple_of);
      if (common <= UINT32_MAX && number(shape.range(), common)) {
        step = common;
      } else {
        document_.relax(*part, "multipleOf", "it is too large for so wide a range; add a minimum and a maximum");
      }
    }
    return number(shape.range(), step).value();
  }

  std::optional<Node> number(const NumberRange& range, uint64_t step) {
    const auto [entry, is_new] = numbers_.try_emplace({range, step});
    if (!is_new) return entry->second;
    document_.spend(200 * std::clamp<uint64_t>(step, 1, 200));
    try {
      entry->second = add_number(expressions_, range, step);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported) throw;
    }
    return entry->second;
  }

  Node string(const Shape& shape, bool bare) {
    const auto write_text = [&] {
      const Language language = string_language(document_, shape, bare ? bare_text_ : Language());
      return expressions_.add(Text{language, bare ? Spelling::plain : Spelling::quoted});
    };
    if (!shape.excluded_strings.empty()) return write_text();
    // Strings with equal keywords share a rule, so that a long list of properties compiles quickly.
    StringKey key{{}, shape.bounds(&Schema::length), bare};
    for (const Schema* part : shape.parts) {
      for (const Language* language : {part->pattern, part->format}) {
        if (language != nullptr) std::get<0>(key).insert(language);
      }
    }
    const auto found = strings_.find(key);
    return found != strings_.end() ? found->second : strings_.emplace(std::move(key), write_text()).first->second;
  }

  Node array(const Shape& shape) {
    const Bounds count = shape.bounds(&Schema::item_count);
    if (count.empty()) return expressions_.nothing();
    if (count.max == 0) return notation_.enclosed("[", expressions_.nothing(), true, "]");
    const auto item = [&](uint32_t index) { return value(shape.item(index), Role::value, index < count.min); };
    // The first item has no comma before it, so it is written out as those of a prefix are.
    const auto written_out = static_cast<uint32_t>(std::clamp<size_t>(shape.prefix_length(), 1, count.max));
    Node rest = expressions_.literal("");
    if (count.max > written_out) {
      rest = expressions_.repeat(expressions_.sequence({notation_.comma(), item(written_out)}),
                                 std::max(count.min, written_out) - written_out,
                                 count.max == unbounded ? unbounded : count.max - written_out);
    }
    for (uint32_t index = written_out - 1; index > 0; --index) {
      rest = expressions_.sequence({notation_.comma(), item(index), rest});
      if (index >= count.min) rest = expressions_.optional(rest);
    }
    return notation_.enclosed("[", expressions_.sequence({item(0), rest}), count.min == 0, "]");
  }

  Node object(const Shape& shape, Role role) {
    const bool tagged = role == Role::arguments && tags_ != nullptr;
    const Bounds count = shape.bounds(&Schema::property_count);
    const std::vector<std::string_view> required_names = shape.required();
    const std::set<std::string_view> required(required_names.begin(), required_names.end());
    Members list{.separator = tagged ? expressions_.literal("") : notation_.comma(),
                 .any_order = options_.any_order,
                 .min = tagged ? count.min : std::max(count.min, 1U),
                 .max = count.max};
    for (const std::string_view name : shape.names()) {
      const bool is_required = required.contains(name);
      if (std::ranges::count(shape.excluded_names, name) > 0 ||
          !is_valid_name(document_, name, shape.property_names())) {
        if (is_required) return expressions_.nothing();
        continue;
      }
      const Node spelt = tagged ? expressions_.literal(name) : notation_.quoted(name);
      list.members.push_back({property(spelt, shape.property(name), tagged, is_required), is_required});
    }
    // An empty `properties` is how a tool says that it has no parameters.
    const bool takes_none = role == Role::arguments && std::ranges::any_of(shape.parts, &Schema::has_properties);
    if (takes_none ? shape.speaks_of_other_names() : shape.invites_other_names())
      list.extra = other_property(shape, tagged);
    if (list.extra && count.min > required.size() + 1) {
      for (const Schema* part : shape.parts) {
        if (part->property_count.min == count.min)
          document_.relax(*part, "minProperties", "a name that is not listed may be repeated");
      }
    }
    const Node members = expressions_.add(std::move(list));
    return tagged ? members : notation_.enclosed("{", members, required.empty() && count.min == 0, "}");
  }

  Node property(Node name, Conjunction schemas, bool tagged, bool is_required) {
    const Node inside = value(std::move(schemas), tagged ? Role::bare : Role::value, is_required);
    return tagged ? notation_.tagged_property(*tags_, name, inside) : notation_.property(name, inside);
  }

  std::optional<Node> other_property(const Shape& shape, bool tagged) {
    const auto is_false = [](const Schema* schema) { return schema != nullptr && schema->types == 0; };
    const auto is_closed = [&](const Schema* part) {
      return is_false(part->additional_properties) && part->pattern_properties.empty();
    };
    if (std::ranges::any_of(shape.parts, is_closed)) return std::nullopt;
    std::vector<Node> alternatives;
    for (NameGroup& group : other_names(document_, shape, allowed_names(shape, tagged))) {
      const Node name = expressions_.add(Text{group.names, tagged ? Spelling::plain : Spelling::quoted});
      alternatives.push_back(property(name, std::move(group.schemas), tagged, false));
    }
    return expressions_.choice(std::move(alternatives));
  }

  std::vector<Language> allowed_names(const Shape& object, bool tagged) {
    static const Language tag_names = regex_matching("[a-zA-Z0-9_.-]+");
    const Language any_name = tagged ? tag_names : Language();
    std::vector<Language> languages;
    for (const Shape& wide : shapes_.of(object.property_names())) {
      const Shape shape = narrowed(wide, type::string);
      if (shape.types == 0) continue;
      if (shape.values() == nullptr) {
        languages.push_back(string_language(document_, shape, any_name));
        continue;
      }
      std::vector<std::string> words;
      for (const Json* word : valid_values(shape)) words.push_back(word->get<std::string>());
      if (auto listed = document_.attempt([&] { return Language(Automaton::one_of(words)); })) {
        languages.push_back(std::move(*listed));
      }
    }
    return languages;
  }

  using StringKey = std::tuple<std::set<const Language*>, Bounds, bool>;

  Expressions& expressions_;
  const SchemaOptions& options_;
  const Tags* tags_;
  Document document_;
  Shapes shapes_;
  Notation notation_;
  Language bare_text_;
  std::deque<Job> jobs_;
  size_t current_ = 0;
  std::map<std::pair<Conjunction, Role>, size_t> job_numbers_;
  std::map<std::pair<NumberRange, uint64_t>, std::optional<Node>> numbers_;
  std::map<StringKey, Node> strings_;
};

}  // namespace

Node add_json_value(Expressions& expressions, std::string_view schema, const SchemaOptions& options,
                    std::string_view pointer) {
  return Writer(expressions, schema, options, nullptr).write(pointer, Role::value);
}

Node add_object(Expressions& expressions, std::string_view schema, const SchemaOptions& options, const Tags* tags) {
  return Writer(expressions, schema, options, tags).write("", Role::arguments);
}

}  // namespace benthic::grammar
