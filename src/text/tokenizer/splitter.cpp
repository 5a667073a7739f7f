#include "text/tokenizer/splitter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <cstdint>
#include <new>
#include <utility>

#include "base/error.h"
#include "formats/value.h"

namespace benthic {
namespace {

// The patterns are those of tokenizer.json, to the byte, because that is how a splitter is recognised there.
constexpr SplitterKind kinds[] = {
    {.name = "gpt-2", .pattern = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)"},
    // Two steps in one: set each digit apart, then split what lies between as GPT-2 does.
    {.name = "smollm", .pattern = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+)"},
    {.name = "llama-bpe",
     .pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
                R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     .ignore_merges = true,
     .add_bos = true},
    {.name = "qwen2",
     .pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
                R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     .nfc = true},
    {.name = "qwen35",
     .pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N})"
                R"(| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     .nfc = true},
    {.name = "tekken",
     .pattern = R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
                R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|\p{N})"
                R"(| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     .ignore_merges = true,
     .add_bos = true},
};

constexpr std::pair<std::string_view, std::string_view> aliases[] = {
    {"phi-2", "gpt-2"},    {"llama3", "llama-bpe"},       {"llama-v3", "llama-bpe"},
    {"pixtral", "tekken"}, {"deepseek-r1-qwen", "qwen2"},
};

// The patterns mean Unicode's White_Space by \s. PCRE2's own \s also takes U+180E.
std::string spell_out_white_space(std::string_view pattern) {
  const std::string members = R"(\t-\r \x{85}\x{A0}\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F}\x{3000})";
  std::string result;
  bool in_class = false;
  while (!pattern.empty()) {
    const std::string_view item = pattern.substr(0, pattern[0] == '\\' ? 2 : 1);
    pattern.remove_prefix(item.size());
    if (item == "[" || item == "]") in_class = item == "[";
    if (item == "\\s") {
      result += in_class ? members : "[" + members + "]";
    } else if (item == "\\S") {
      result += "[^" + members + "]";
    } else {
      result += item;
    }
  }
  return result;
}

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

}  // namespace

const SplitterKind* find_splitter_by_pattern(std::string_view pattern) {
  for (const SplitterKind& kind : kinds) {
    if (kind.pattern == pattern) return &kind;
  }
  return nullptr;
}

const SplitterKind& splitter_named(std::string_view name, std::string_view origin) {
  for (const auto& [alias, usual] : aliases) {
    if (name == alias) name = usual;
  }
  for (const SplitterKind& kind : kinds) {
    if (kind.name == name) return kind;
  }
  fail(ErrorKind::unsupported, "{}: the splitter \"{}\" (tokenizer.ggml.pre) is not supported; use a model with {}",
       origin, excerpt(name), known_splitters());
}

std::string known_splitters() {
  std::string names = "one of";
  for (const SplitterKind& kind : kinds) names += fmt::format("{} {}", &kind == kinds ? "" : ",", kind.name);
  return names;
}

struct Splitter::Compiled {
  Owned<pcre2_code> code{nullptr, pcre2_code_free};
  Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
  decltype(&pcre2_match) match = pcre2_match;
};

Splitter::Splitter(const SplitterKind& kind) : compiled_(std::make_unique<Compiled>()) {
  const std::string pattern = spell_out_white_space(kind.pattern);
  int error = 0;
  size_t error_offset = 0;
  compiled_->code.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                                      PCRE2_UTF | PCRE2_ANCHORED, &error, &error_offset, nullptr));
  BENTHIC_CHECK(compiled_->code && compiled_->context);
  // These patterns take time linear in a word's length, and a word may be as long as the text.
  pcre2_set_match_limit(compiled_->context.get(), UINT32_MAX);
  // Where the system forbids executable memory, the interpreter gives the same words.
  if (pcre2_jit_compile(compiled_->code.get(), PCRE2_JIT_COMPLETE) == 0) compiled_->match = pcre2_jit_match;
}

Splitter::~Splitter() = default;

void Splitter::split(std::string_view text, const std::function<void(std::string_view)>& visit) const {
  const Owned<pcre2_match_data> match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  const size_t* bounds = pcre2_get_ovector_pointer(match.get());
  for (size_t start = 0; start < text.size(); start = bounds[1]) {
    const int status = compiled_->match(compiled_->code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                                        start, PCRE2_NO_UTF_CHECK, match.get(), compiled_->context.get());
    // Every character starts a word in every pattern, so only a lack of resources can fail.
    if (status < 0) fail(ErrorKind::out_of_memory, "cannot split the text into words (PCRE2 error {})", status);
    visit(text.substr(start, bounds[1] - start));
  }
}

}  // namespace benthic
