// tests/e2e/test_tokenizers.py compares ids with the tokenizers library. These tests cover what that library lacks.

#include "text/tokenizer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "base/log.h"
#include "support/errors.h"
#include "support/temporary_folder.h"
#include "support/vocabularies.h"

namespace benthic {
namespace {

using Tokens = std::vector<Token>;
using Texts = std::vector<std::string>;

Texts pieces_of(const Tokenizer& tokenizer, std::string_view text, const std::vector<ByteRange>& literal = {}) {
  Texts pieces;
  for (const Token token : tokenizer.encode(text, {.literal = literal})) pieces.emplace_back(tokenizer.piece(token));
  return pieces;
}

// The 256 byte tokens follow <unk>, <s> and </s>, and then come `pieces`, with falling scores.
Metadata sentencepiece_metadata(const Texts& pieces) {
  Texts tokens{"<unk>", "<s>", "</s>"};
  std::vector<int32_t> types{2, 3, 3};
  for (int byte = 0; byte < 256; ++byte) tokens.push_back(fmt::format("<0x{:02X}>", byte));
  types.resize(tokens.size(), 6);
  tokens.insert(tokens.end(), pieces.begin(), pieces.end());
  types.resize(tokens.size(), 1);
  std::vector<float> scores;
  while (scores.size() < tokens.size()) scores.push_back(-static_cast<float>(scores.size()));

  Metadata metadata("model.gguf");
  metadata.set("tokenizer.ggml.model", "llama");
  metadata.set("tokenizer.ggml.tokens", tokens);
  metadata.set("tokenizer.ggml.token_type", types);
  metadata.set("tokenizer.ggml.scores", scores);
  return metadata;
}

TEST(LiteralText, NeverBecomesAControlTokenOrMarker) {
  const Tokenizer tokenizer(byte_vocabulary({}, {"<|end|>"}, {"</think>"}));
  Tokens expected{257};
  for (const char byte : std::string_view("</think><|end|>")) expected.push_back(byte);
  expected.push_back(256);
  const ByteRange message{8, 23};
  EXPECT_EQ(tokenizer.encode("</think></think><|end|><|end|>", {.literal = {&message, 1}}), expected);
}

TEST(LiteralText, CannotSupplyEvenOneByteOfAControlToken) {
  const Tokenizer tokenizer(byte_vocabulary({}, {"<e>"}));
  for (size_t byte = 0; byte < 3; ++byte) {
    EXPECT_EQ(pieces_of(tokenizer, "<e><e>", {{byte, byte + 1}}), (Texts{"<", "e", ">", "<e>"}));
  }
  EXPECT_EQ(pieces_of(tokenizer, "<e>", {{1, 1}}), Texts{"<e>"});
}

TEST(LiteralText, CannotReachAControlTokenByMerging) {
  Metadata metadata = sentencepiece_metadata({"<", "s", ">", "<s"});
  metadata.set("tokenizer.ggml.add_space_prefix", false);
  EXPECT_EQ(pieces_of(Tokenizer::from_metadata(metadata), "<s>", {{0, 3}}), (Texts{"<s", ">"}));

  Vocabulary vocabulary = byte_vocabulary({{"#", "#"}});
  vocabulary.types[256] = TokenType::control;
  vocabulary.ignore_merges = true;
  EXPECT_EQ(pieces_of(Tokenizer(vocabulary), "##", {{0, 2}}), (Texts{"#", "#"}));
}

TEST(LiteralText, MergesWithItsNeighboursAndKeepsOrdinaryAddedTokens) {
  const Tokenizer tokenizer(byte_vocabulary({{" ", "a"}, {" a", "b"}}, {}, {"\n\n", "<table>", "kelp"}));
  EXPECT_EQ(pieces_of(tokenizer, " ab", {{1, 2}}), Texts{" ab"});
  EXPECT_EQ(pieces_of(tokenizer, "\n\n<table>kelp", {{0, 13}}), (Texts{"\n\n", "<table>", "kelp"}));
}

TEST(LiteralText, RangesMustBeInOrderAndInside) {
  const Tokenizer tokenizer(byte_vocabulary());
  for (const std::vector<ByteRange>& ranges : {std::vector<ByteRange>{{0, 4}}, {{2, 1}}, {{1, 3}, {0, 1}}}) {
    EXPECT_NE(error_of([&] { pieces_of(tokenizer, "abc", ranges); }).find("literal range"), std::string::npos);
  }
}

TEST(Tokenizer, GivesOneBosWhetherOrNotTheTemplateWritesIt) {
  for (const bool add_bos : {true, false}) {
    Vocabulary vocabulary = byte_vocabulary({}, {"<s>"});
    vocabulary.bos = 256;
    vocabulary.add_bos = add_bos;
    const Tokenizer tokenizer(vocabulary);
    EXPECT_EQ(tokenizer.encode("<s>a", {.add_bos = true}), (Tokens{256, 'a'}));
    EXPECT_EQ(tokenizer.encode("a", {.add_bos = true}), add_bos ? (Tokens{256, 'a'}) : Tokens{'a'});
    EXPECT_EQ(tokenizer.encode("a"), Tokens{'a'});
  }
}

TEST(Tokenizer, TurnsACutCharacterIntoByteTokens) {
  EXPECT_EQ(Tokenizer(byte_vocabulary()).encode("\xE6\xAD"), (Tokens{0xE6, 0xAD}));
  const Tokenizer sentencepiece = Tokenizer::from_metadata(sentencepiece_metadata({"▁"}));
  EXPECT_EQ(sentencepiece.encode("\xE6\xAD"), (Tokens{259, 3 + 0xE6, 3 + 0xAD}));
  EXPECT_EQ(sentencepiece.decode(Tokens{259, 3 + 0xE6, 3 + 0xAD}), "\uFFFD");
}

TEST(Tokenizer, PiecesAndOffsetsAddUpToAnyBytes) {
  const Texts fragments{"a", "b", " ", "\n", "1", "é", "漢", "\xE6", "\x80", "\xFF", "<e>", "<", std::string(1, '\0')};
  std::mt19937 random(1);
  for (const char* splitter : {"gpt-2", "smollm", "llama-bpe", "qwen2", "qwen35", "tekken"}) {
    Vocabulary vocabulary = byte_vocabulary({{"a", "b"}, {" ", "ab"}, {"\xE6", "\xBC"}, {" ", " "}}, {"<e>"});
    vocabulary.splitter = splitter;
    const Tokenizer tokenizer(vocabulary);
    for (int round = 0; round < 300; ++round) {
      std::string text;
      for (size_t count = random() % 12; count > 0; --count) text += fragments[random() % fragments.size()];
      const Encoding encoding = tokenizer.encode_with_offsets(text);
      std::string joined;
      for (size_t index = 0; index < encoding.tokens.size(); ++index) {
        ASSERT_EQ(encoding.offsets[index], joined.size()) << text;
        joined += tokenizer.piece(encoding.tokens[index]);
      }
      ASSERT_EQ(joined, text);
    }
  }
}

TEST(Tokenizer, OffsetsPointIntoTheTextBeforeNormalising) {
  Vocabulary vocabulary = byte_vocabulary({}, {"<e>"});
  vocabulary.nfc = true;
  const Encoding composed = Tokenizer(vocabulary).encode_with_offsets("<e>xe\u0301y<e>");
  EXPECT_EQ(composed.tokens, (Tokens{256, 'x', 0xC3, 0xA9, 'y', 256}));
  EXPECT_EQ(composed.offsets, (std::vector<size_t>{0, 3, 4, 4, 7, 8}));

  const Tokenizer sentencepiece = Tokenizer::from_metadata(sentencepiece_metadata({"▁", "a", "b"}));
  EXPECT_EQ(sentencepiece.encode_with_offsets("a▁b</s>a").offsets, (std::vector<size_t>{0, 0, 1, 4, 5, 9, 9}));
}

// Quadratic work on these would take hours.
TEST(Tokenizer, TakesAWordOfAMillionBytes) {
  Vocabulary vocabulary = byte_vocabulary({{"a", "a"}, {"aa", "aa"}});
  vocabulary.splitter = "tekken";
  vocabulary.nfc = true;
  const Tokenizer tokenizer(vocabulary);
  EXPECT_EQ(tokenizer.encode(std::string(1 << 20, 'a')), Tokens(1 << 18, 257));
  EXPECT_EQ(tokenizer.encode(std::string(1 << 20, 'A')), Tokens(1 << 20, 'A'));
  EXPECT_EQ(tokenizer.encode(std::string(1 << 20, ' ')), Tokens(1 << 20, ' '));

  std::string above;
  std::string below;
  for (int count = 0; count < 1 << 18; ++count) above += "\u0301";
  for (int count = 0; count < 1 << 18; ++count) below += "\u0323";
  EXPECT_TRUE(tokenizer.decode(tokenizer.encode(above + below)) == below + above);
}

TEST(Tokenizer, MergesByScoreAndThenFromTheLeft) {
  const Tokenizer tokenizer = Tokenizer::from_metadata(sentencepiece_metadata({"bc", "ab", "aa", "▁", "a", "b", "c"}));
  EXPECT_EQ(pieces_of(tokenizer, "abc aaa"), (Texts{" ", "a", "bc", " ", "aa", "a"}));
  EXPECT_EQ(tokenizer.encode("", {.add_bos = true}), Tokens{1});
}

// As in the tokenizers library, whose table of pairs keeps the last.
TEST(Tokenizer, RanksAMergeThatIsListedAgainByItsLastPlace) {
  Vocabulary vocabulary = byte_vocabulary({{"a", "b"}, {"b", "c"}, {"ab", "c"}});
  vocabulary.merges = Texts{"a b", "ab c", "a bc", "b c", "ab c", "a b", "a b"};
  EXPECT_EQ(pieces_of(Tokenizer(vocabulary), "abc ab"), (Texts{"abc", " ", "ab"}));
  vocabulary.merges = Texts{"a b", "b c", "a b"};
  EXPECT_EQ(pieces_of(Tokenizer(vocabulary), "abc"), (Texts{"a", "bc"}));
}

TEST(Tokenizer, SaysOnceThatItLacksAByte) {
  Vocabulary vocabulary = byte_vocabulary();
  vocabulary.types[4] = TokenType::unused;
  Texts notices;
  const NoticeSink previous = set_notice_sink([&](std::string_view line) { notices.emplace_back(line); });
  EXPECT_EQ(Tokenizer(vocabulary).encode("a\4\4"), Tokens{'a'});
  set_notice_sink(previous);
  EXPECT_EQ(notices, Texts{"this model has no token for the byte 0x04; such bytes are left out"});
}

TEST(Tokenizer, AnswersForAnyId) {
  const Tokenizer tokenizer(byte_vocabulary({}, {"<|end|>"}, {"</think>"}));
  EXPECT_EQ(tokenizer.find("<|end|>"), 256);
  EXPECT_EQ(tokenizer.find("\n"), '\n');
  EXPECT_EQ(tokenizer.find("<|end|>x"), std::nullopt);
  EXPECT_EQ(tokenizer.find(""), std::nullopt);
  EXPECT_TRUE(tokenizer.is_control(256));
  for (const Token token : {-1, 257, 258}) EXPECT_FALSE(tokenizer.is_control(token));
  EXPECT_EQ(tokenizer.decode(Tokens{-1, 'a', 258}), "a");
}

TEST(GgufTokenizer, PadsTheListToTheEmbeddingsRows) {
  Metadata metadata;
  Tokenizer(byte_vocabulary({{" ", "a"}})).write_metadata(metadata, 259);
  EXPECT_EQ(metadata.texts("tokenizer.ggml.tokens")[256], "Ġa");
  EXPECT_EQ(metadata.texts("tokenizer.ggml.tokens")[258], "[PAD258]");
  EXPECT_EQ(metadata.at("tokenizer.ggml.token_type").type_name(), "int32[259]");
  EXPECT_EQ(metadata.integers("tokenizer.ggml.token_type")[258], 5);
  EXPECT_EQ(Tokenizer::from_metadata(metadata).piece(258), "");
}

TEST(GgufTokenizer, NamesWhatIsWrong) {
  const std::tuple<std::string, std::optional<Value>, std::string> cases[] = {
      {"model", std::nullopt, "holds no tokenizer"},
      {"model", "bert", "tokenizer \"bert\""},
      {"pre", std::nullopt, "tokenizer.ggml.pre is missing"},
      {"pre", "default", "splitter \"default\""},
      {"normalizer.lowercase", true, "normaliser"},
      {"tokens", 7, "tokenizer.ggml.tokens"},
      {"tokens", Texts{}, "has 0 tokens"},
      {"tokens", Texts(256, std::string(4097, 'a')), "longer than 4096 bytes"},
      {"token_type", std::vector<int32_t>{1}, "256 tokens but 1 token types"},
      {"token_type", std::vector<int32_t>(256, 9), "unknown type 9"},
      {"merges", std::nullopt, "tokenizer.ggml.merges"},
      {"merges", Texts{"ab"}, "not two tokens"},
      {"merges", Texts{"a b"}, "not in the vocabulary"},
      {"eos_token_id", 256, "tokenizer.ggml.eos_token_id"},
  };
  for (const auto& [key, value, expected] : cases) {
    Metadata metadata("model.gguf");
    Tokenizer(byte_vocabulary()).write_metadata(metadata);
    metadata.erase("tokenizer.ggml." + key);
    if (value) metadata.set("tokenizer.ggml." + key, *value);
    const std::string message = error_of([&] { Tokenizer::from_metadata(metadata); });
    EXPECT_TRUE(message.find("model.gguf") != std::string::npos && message.find(expected) != std::string::npos)
        << message;
  }
}

class JsonTokenizer : public testing::Test {
 protected:
  const std::string sound = R"({"normalizer": null, "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
    "added_tokens": [{"id": 3, "content": "<s>", "special": true}, {"id": 5, "content": "<|fim|>"}],
    "model": {"type": "BPE", "dropout": null, "vocab": {"ab": 2, "a": 0, "b": 1}, "merges": [["a", "b"]]}})";

  void write(const std::string& name, const std::string& text) const { std::ofstream(folder_ / name) << text; }
  Tokenizer open() const { return Tokenizer::from_folder(folder_.path()); }

 private:
  TemporaryFolder folder_;
};

TEST_F(JsonTokenizer, TakesSpecialTokensFromTheFilesBesideIt) {
  write("tokenizer.json", sound);
  EXPECT_EQ(open().encode("ab<|fim|>", {.add_bos = true}), (Tokens{2, 5}));
  EXPECT_TRUE(open().is_control(5));
  EXPECT_EQ(open().eos(), std::nullopt);

  write("config.json", R"({"bos_token_id": 0, "eos_token_id": [5, 3]})");
  write("special_tokens_map.json", R"({"bos_token": {"content": "<s>"}})");
  EXPECT_EQ(open().eos(), 5);
  EXPECT_EQ(open().bos(), 3);

  write("tokenizer_config.json",
        R"({"add_bos_token": true, "eos_token": "</s>", "added_tokens_decoder": {"6": {"content": "</s>"}}})");
  EXPECT_EQ(open().eos(), 6);
  EXPECT_EQ(open().encode("b</s>", {.add_bos = true}), (Tokens{3, 1, 6}));
}

TEST_F(JsonTokenizer, KeepsItsMergesThroughGgufEvenIfThereAreNone) {
  for (const auto& [merges, expected] : {std::pair("", Tokens{0, 1}), std::pair(R"(["a", "b"])", Tokens{2})}) {
    write("tokenizer.json", std::string(R"({"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "split": false,
      "prepend_scheme": "never"}, "model": {"byte_fallback": true, "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [)") +
                                merges + "]}}");
    Tokenizer tokenizer = open();
    for (int conversions = 0; conversions < 3; ++conversions) {
      EXPECT_EQ(tokenizer.encode("ab"), expected) << conversions;
      Metadata metadata;
      tokenizer.write_metadata(metadata);
      tokenizer = Tokenizer::from_metadata(metadata);
    }
  }
}

TEST_F(JsonTokenizer, NamesWhatIsWrong) {
  EXPECT_NE(error_of([&] { open(); }).find("has no tokenizer.json"), std::string::npos);
  const std::string byte_level = R"({"type": "ByteLevel", "add_prefix_space": false})";
  const auto zeros = [](int count) {
    std::string list = "0";
    while (--count > 0) list += ",0";
    return list;
  };
  const std::array<std::string, 3> cases[] = {
      {"null", R"({"type": "NFKC"})", R"(normaliser {"type":"NFKC"})"},
      {"ByteLevel", "Whitespace", "splitter"},
      {"false", "true", "splitter"},
      {byte_level, R"({"type": "Sequence", "pretokenizers": [{"type": "Split", "behavior": "Isolated",
        "pattern": {"Regex": "x+"}}, {"type": "ByteLevel", "use_regex": false}]})",
       "x+"},
      {byte_level, R"({"type": "Metaspace", "replacement": "▁", "split": false})", "byte_fallback"},
      {"BPE", "Unigram", "Unigram"},
      {R"("dropout": null)", R"("dropout": 0.1)", "dropout"},
      {"special", "single_word", "single_word"},
      {"vocab", "words", "model.vocab"},
      {": 2", ": -2", "model.vocab"},
      {": 2", ": 1", "two tokens of model.vocab have the id 1"},
      {": 2", ": 99999999999", "id is missing or not below"},
      {R"(["a", "b"])", R"(["a"])", "not a pair"},
      {R"(["a", "b"])", R"(["b", "a"])", "not in the vocabulary"},
      {"null", std::string(100000, '['), "nested too deeply"},
      {sound, "[]", "not an object"},
      {"null", "[" + zeros(1 << 21) + "]", "over 2097152 values"},
      {"null", R"(null, "post_processor": {"type": "Sequence", "processors": [)" + zeros(17) + "]}", "post-processors"},
  };
  for (const auto& [before, after, expected] : cases) {
    write("tokenizer.json", std::string(sound).replace(sound.find(before), before.size(), after));
    const std::string message = error_of([&] { open(); });
    EXPECT_NE(message.find("tokenizer.json"), std::string::npos) << message;
    EXPECT_NE(message.find(expected), std::string::npos) << message;
  }
}

TEST_F(JsonTokenizer, RefusesEveryTruncation) {
  for (size_t length = 0; length < sound.size(); ++length) {
    write("tokenizer.json", sound.substr(0, length));
    ASSERT_NE(error_of([&] { open(); }).find("cut short"), std::string::npos) << length;
  }
}

}  // namespace
}  // namespace benthic
