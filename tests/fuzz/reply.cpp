// A byte that picks the syntax, a byte of options, and what a model says.

#include <random>

#include "chat/reply_rig.h"
#include "fuzz/support/edits.h"
#include "fuzz/support/target.h"

namespace benthic::fuzz {
namespace {

constexpr Token kByteTokens = 256;

const Replier& byte_replier() {
  static const Replier replier(rig::tokenizer_with());
  return replier;
}

const Prompt& prompt_numbered(size_t number) {
  static const std::vector<Prompt> prompts = [] {
    std::vector<Prompt> all;
    for (const std::string& source :
         {rig::kHermes, rig::kXml, rig::kLlama, rig::kMistral, rig::kMistralList, rig::kMistralWithIds, rig::kPlain}) {
      all.push_back(rig::prompt_for(byte_replier().tokenizer(), source));
    }
    return all;
  }();
  return prompts[number % prompts.size()];
}

// The player checks that the events are UTF-8 and add up to the reply.
std::string parsed(const Replier& replier, const Prompt& prompt, const ReplyOptions& options,
                   const std::vector<Token>& tokens) {
  rig::Player player(replier, prompt, options);
  for (const Token token : tokens) player.push(token);
  return rig::summary_of(player.finish());
}

// The same text again, in a vocabulary that has a token for each run of bytes.
void check_chunking(const Prompt& prompt, const ReplyOptions& options, const std::vector<Token>& tokens,
                    uint64_t seed) {
  Vocabulary vocabulary = byte_vocabulary({}, rig::kControls, rig::kMarkers);
  StringList spellings = vocabulary.spellings.texts();
  std::minstd_rand random(seed);
  const size_t usual_length = 2 << seed % 8;
  std::vector<Token> chunks;
  for (auto token = tokens.begin(); token != tokens.end();) {
    std::string chunk;
    while (token != tokens.end() && *token < kByteTokens && random() % usual_length != 0) {
      chunk += static_cast<char>(*token++);
    }
    chunks.push_back(chunk.empty() ? *token++ : static_cast<Token>(spellings.size()));
    if (!chunk.empty()) spellings.push_back(spell_bytes(chunk));
  }
  vocabulary.types.resize(spellings.size(), TokenType::normal);
  vocabulary.spellings = std::move(spellings);
  const std::string by_bytes = parsed(byte_replier(), prompt, options, tokens);
  const std::string by_chunks = parsed(Replier(Tokenizer(vocabulary)), prompt, options, chunks);
  require(by_bytes == by_chunks, "chunking does not change a reply:\n" + by_bytes + "\n" + by_chunks);
}

// Leaves out the tokens that the constraint forbids.
void check_constraint(const Prompt& prompt, const ReplyOptions& options, const std::vector<Token>& tokens) {
  rig::Player player(byte_replier(), prompt, options);
  const Token ender = prompt.stop_tokens.at(0);
  std::string said;
  for (const Token token : tokens) {
    if (token == ender || !rig::allows(player.constraint(), token)) continue;
    player.push(token);
    said += byte_replier().tokenizer().piece(token);
  }
  const bool may_end = rig::allows(player.constraint(), ender);
  const Reply reply = player.finish(may_end ? FinishReason::stop_token : FinishReason::max_tokens);
  require(!may_end || reply.invalid_calls.empty(),
          "a constrained reply has only valid calls:\n" + said + "\n" + rig::summary_of(reply));
}

}  // namespace

void try_input(std::string_view input) {
  GTEST_FLAG_SET(throw_on_failure, true);
  const uint64_t seed = seed_of(input);
  const Prompt& prompt = prompt_numbered(take<uint8_t>(input));
  const int flags = take<uint8_t>(input);
  const std::vector<Token> tokens = byte_replier().tokenizer().encode(input);
  ReplyOptions options{.parallel_calls = (flags & 1) == 0, .constrain_calls = (flags & 2) != 0};
  if (options.constrain_calls) {
    if ((flags & 4) != 0) options.tool_choice = ToolChoice::required;
    if ((flags & 8) != 0) options.reasoning_budget = 5;
    return check_constraint(prompt, options, tokens);
  }
  if ((flags & 4) != 0) options.stop_strings = {"\n\n.", "abab", "é!"};
  check_chunking(prompt, options, tokens, seed);
}

}  // namespace benthic::fuzz
