#include "chat/reply_constraint.h"

#include <algorithm>

#include "base/error.h"
#include "chat/call_finder.h"
#include "chat/reasoning_tracker.h"

namespace benthic {
namespace {

constexpr size_t kNewlinesAfterReasoning = 2;
constexpr size_t kBytesPerToken = 8;  // more than most have

class TokenMask {
 public:
  explicit TokenMask(size_t tokens) : words_(divide_up<size_t>(tokens, 64)) {}

  void fill(bool allowed) { std::ranges::fill(words_, allowed ? ~uint64_t{0} : 0); }
  void add(std::span<const uint64_t> other) {
    for (size_t word = 0; word < std::min(other.size(), words_.size()); ++word) words_[word] |= other[word];
  }
  void set(Token token, bool allowed) {
    const size_t word = static_cast<size_t>(token) / 64;
    if (token < 0 || word >= words_.size()) return;
    const uint64_t bit = uint64_t{1} << (token % 64);
    words_[word] = allowed ? words_[word] | bit : words_[word] & ~bit;
  }
  std::span<const uint64_t> words() const { return words_; }

 private:
  std::vector<uint64_t> words_;
};

class ReplyConstraint : public Constraint {
 public:
  ReplyConstraint(std::shared_ptr<const ReplyRules> rules, std::shared_ptr<ReplyGrammars> grammars,
                  std::optional<int> reasoning_budget, std::vector<Token> stop_tokens)
      : rules_(std::move(rules)),
        syntax_(rules_->syntax.calls),
        grammars_(std::move(grammars)),
        reasoning_budget_(reasoning_budget),
        stop_tokens_(std::move(stop_tokens)),
        tracker_(*rules_),
        finder_(*rules_),
        mask_(rules_->tokenizer.size()) {}

  void shape_answer(Grammar grammar, std::string_view so_far) {
    if (!answer_.emplace(grammars_->matcher(std::move(grammar))).accept_bytes(so_far)) {
      fail(ErrorKind::invalid_argument, "the message to be continued does not fit the schema or the grammar");
    }
    is_free_ = false;
  }

  void expect_call() {
    heading_ = grammars_->matcher(grammars_->first_heading(*rules_));
    is_free_ = false;
  }

  std::span<const uint64_t> allowed() override {
    if (tracker_.is_inside()) return allowed_in_reasoning();
    if (is_free_) return allowed_in_prose();
    mask_.fill(false);
    bool may_stop = !answer_ && !heading_ && !body_;
    bool may_go_on = false;
    for (std::optional<GrammarMatcher>* matcher : {&answer_, &heading_, &body_}) {
      if (!*matcher) continue;
      mask_.add((*matcher)->mask());
      may_stop = may_stop || (*matcher)->is_complete();
      may_go_on = may_go_on || (*matcher)->can_continue();
    }
    if (!may_go_on && stop_tokens_.empty()) return {};
    if (may_stop) set_stop_tokens(true);
    if (tracker_.may_start() && rules_->syntax.expects_reasoning && !has_begun_) {
      mask_.set(rules_->reasoning_start.value_or(-1), true);
    }
    for (size_t count = 1; count <= newlines_left_; ++count) {
      mask_.set(rules_->tokenizer.find(std::string(count, '\n')).value_or(-1), true);
    }
    return mask_.words();
  }

  void accept(Token token) override {
    const ReasoningTracker::Part part = tracker_.push(token);
    if (part == ReasoningTracker::Part::end) newlines_left_ = kNewlinesAfterReasoning;
    if (part != ReasoningTracker::Part::answer) return;
    const std::string_view piece = rules_->text_of(token, !is_free_);
    if (!piece.empty() && piece.size() <= newlines_left_ && count_leading(piece, "\n") == piece.size()) {
      newlines_left_ -= piece.size();
      return;
    }
    newlines_left_ = 0;
    has_begun_ = true;
    if (is_free_) return accept_prose(token, piece);
    if (body_) return accept_in_body(*body_, token, piece);
    if (answer_ && !answer_->accept(token)) answer_.reset();
    if (heading_ && !heading_->accept(token)) heading_.reset();
    if (heading_) extend_heading(token, piece);
  }

  std::vector<Token> expected(int limit) override {
    std::optional<GrammarMatcher>& matcher = body_ ? body_ : heading_ ? heading_ : answer_;
    const bool may_reason = tracker_.is_inside() || (tracker_.may_start() && !has_begun_);
    if (!matcher || (answer_ && heading_) || may_reason || newlines_left_ > 0) return {};
    std::vector<Token> tokens = encode_in_mid_text(matcher->forced_bytes(kBytesPerToken * (limit + 1)));
    // The model may join the last one to what follows, and it comes with the batch's last row anyway.
    tokens.resize(std::clamp<ptrdiff_t>(std::ssize(tokens) - 1, 0, limit));
    return tokens;
  }

 private:
  void set_stop_tokens(bool allowed) {
    for (const Token token : stop_tokens_) mask_.set(token, allowed);
  }

  std::span<const uint64_t> allowed_in_reasoning() {
    if (reasoning_budget_ && tracker_.tokens() >= *reasoning_budget_) {
      mask_.fill(false);
      mask_.set(rules_->reasoning_end.value_or(-1), true);
      return mask_.words();
    }
    if (is_free_) return {};
    mask_.fill(true);
    set_stop_tokens(false);
    return mask_.words();
  }

  // Only a token that would begin a call, and begin it wrongly, is refused.
  std::span<const uint64_t> allowed_in_prose() {
    const bool forbids = rules_->forbids_calls;
    const std::vector<CallFinder::Pending> pending = finder_.pending();
    if (!forbids && pending.empty()) return {};
    mask_.fill(true);
    for (const auto& [missing, sequel] : pending) {
      for (const Token token : grammars_->tokens_starting_with(missing)) {
        const std::string_view piece = rules_->text_of(token, false);
        if (!piece.empty() && (forbids || !sequel.starts_with(piece.substr(missing.size())))) mask_.set(token, false);
      }
    }
    if (forbids) refuse_openers();
    return mask_.words();
  }

  // A model that has written most of an opener cannot turn back, so an answer may not even begin like one.
  void refuse_openers() {
    mask_.set(rules_->opener.value_or(-1), false);
    if (!finder_.at_start()) return;
    for (const CallTrigger& trigger : rules_->triggers) {
      for (size_t length = 1; length <= trigger.text.size(); ++length) {
        for (const char* space : {"", " "}) {
          mask_.set(rules_->tokenizer.find(space + trigger.text.substr(0, length)).value_or(-1), false);
        }
      }
    }
  }

  void accept_prose(Token token, std::string_view piece) {
    if (!rules_->forbids_calls && (rules_->tools.empty() || !rules_->constrains_calls)) return;
    const bool opens = finder_.opens_call(token);
    const std::optional<std::string> call =
        opens ? std::string(rules_->tokenizer.piece(token)) : finder_.push(piece).call;
    if (!call || rules_->forbids_calls) return;
    expect_call();
    const bool fits = heading_ && (opens ? heading_->accept(token) : heading_->accept_bytes(*call));
    extend_heading(token, *call);
    if (fits || body_) return;
    // One token held a whole trigger, and something that cannot follow it. The parser reports what comes of it.
    heading_.reset();
    is_free_ = true;
  }

  // Moves on to the body once the heading has named its tool.
  void extend_heading(Token token, std::string_view piece) {
    heading_text_ += piece;
    if (!syntax_.opener.empty() && heading_text_.starts_with(syntax_.opener)) answer_.reset();
    const std::string& before_name = syntax_.before_name.empty() ? syntax_.opener : syntax_.before_name;
    const size_t found = heading_text_.find(before_name);
    if (found == std::string::npos) return;
    const std::string rest = heading_text_.substr(found + before_name.size());
    for (const Tool& tool : rules_->tools) {
      const std::string name = syntax_.spelling(tool.name);
      if (!rest.starts_with(name + syntax_.after_name.front())) continue;
      GrammarMatcher body = grammars_->matcher(grammars_->body(*rules_, tool));
      if (!(rules_->is_marker(token) ? body.accept(token) : body.accept_bytes(rest.substr(name.size())))) continue;
      body_ = std::move(body);
      answer_.reset();
      heading_.reset();
      heading_text_.clear();
      return;
    }
  }

  void accept_in_body(GrammarMatcher& body, Token token, std::string_view piece) {
    if (body.accept(token) && !body.is_complete()) return;
    body_.reset();
    if (!syntax_.is_list || piece.ends_with(',')) heading_ = grammars_->matcher(grammars_->next_heading(*rules_));
  }

  // SentencePiece would put a space before the text, and puts none after a line end.
  std::vector<Token> encode_in_mid_text(const std::string& text) const {
    if (text.empty()) return {};
    const Tokenizer& tokenizer = rules_->tokenizer;
    const size_t skipped = tokenizer.adds_space_prefix() ? 1 : 0;
    const std::string padded = std::string(skipped, '\n') + text;
    const ByteRange whole{0, padded.size()};
    Encoding encoding = tokenizer.encode_with_offsets(padded, {.literal = {&whole, 1}});
    const auto first = std::ranges::lower_bound(encoding.offsets, skipped) - encoding.offsets.begin();
    return {encoding.tokens.begin() + first, encoding.tokens.end()};
  }

  std::shared_ptr<const ReplyRules> rules_;
  const CallSyntax& syntax_;
  std::shared_ptr<ReplyGrammars> grammars_;
  std::optional<int> reasoning_budget_;
  std::vector<Token> stop_tokens_;
  ReasoningTracker tracker_;
  CallFinder finder_;
  TokenMask mask_;

  bool is_free_ = true;     // outside reasoning; otherwise the matchers say what may come, and with none, only the end
  bool has_begun_ = false;  // the answer
  size_t newlines_left_ = 0;
  // A shaped answer and a first heading are both followed until the text can be only one of them.
  std::optional<GrammarMatcher> answer_;
  std::optional<GrammarMatcher> heading_;
  std::optional<GrammarMatcher> body_;
  std::string heading_text_;
};

}  // namespace

std::shared_ptr<Constraint> constrain_reply(std::shared_ptr<const ReplyRules> rules,
                                            std::shared_ptr<ReplyGrammars> grammars, const Prompt& prompt,
                                            const ReplyOptions& options, std::vector<Token> stop_tokens) {
  for (const Tool& tool : rules->tools) {
    if (tool.strict) grammars->body(*rules, tool);
  }
  std::optional<Grammar> answer;
  if (rules->is_shaped) answer = grammars->answer(options);
  const bool follows_calls = !rules->tools.empty() && rules->constrains_calls;
  if (!answer && !follows_calls && !rules->forbids_calls && !options.reasoning_budget) return nullptr;

  const bool requires_call = rules->requires_call;
  const auto constraint = std::make_shared<ReplyConstraint>(std::move(rules), std::move(grammars),
                                                            options.reasoning_budget, std::move(stop_tokens));
  if (answer && !requires_call) constraint->shape_answer(*answer, prompt.answer);
  if (requires_call || (answer && follows_calls)) constraint->expect_call();
  return constraint;
}

}  // namespace benthic
