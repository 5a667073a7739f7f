// What tests/e2e/test_grammar.py cannot learn from a validator: spelling, order, errors and limits.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/errors.h"
#include "text/grammar/builder.h"
#include "text/grammar/matching.h"
#include "text/utf8.h"

namespace benthic {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view two_numbers =
    R"({"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}, "required": ["a"]})";

bool allows(std::string_view schema, std::string_view text, const SchemaOptions& options = {}) {
  return matches(Grammar::from_json_schema(schema, options), text);
}

std::string error_for(std::string_view schema, bool strict = false) {
  return error_of([&] { Grammar::from_json_schema(schema, {.name = "s", .strict = strict}); });
}

TEST(JsonSchema, PropertiesKeepTheirOrderUnlessAskedAndNeverRepeat) {
  EXPECT_TRUE(allows(two_numbers, R"({"a": 1, "b": 2})"));
  EXPECT_FALSE(allows(two_numbers, R"({"b": 2, "a": 1})"));
  EXPECT_TRUE(allows(two_numbers, R"({"b": 2, "a": 1})", {.any_order = true}));
  EXPECT_FALSE(allows(two_numbers, R"({"a": 2, "a": 1})", {.any_order = true}));
}

TEST(JsonSchema, MoreThan64PropertiesKeepTheirOrder) {
  const auto schema = [](int count) {
    std::string properties = R"("p0": true)";
    for (int number = 1; number < count; ++number) properties += fmt::format(R"(, "p{}": true)", number);
    return R"({"properties": {)" + properties + "}}";
  };
  EXPECT_TRUE(allows(schema(64), R"({"p63": 1, "p31": 1})", {.any_order = true}));
  EXPECT_FALSE(allows(schema(65), R"({"p63": 1, "p31": 1})", {.any_order = true}));
  EXPECT_TRUE(allows(schema(65), R"({"p0": 1, "p64": 1})", {.any_order = true}));
}

TEST(JsonSchema, UnlistedPropertiesNeedAnInvitation) {
  EXPECT_FALSE(allows(two_numbers, R"({"a": 1, "c": 2})"));
  EXPECT_TRUE(allows(R"({"type": "object"})", R"({"c": 2})"));
  const std::string_view open = R"({"properties": {"a": {"type": "null"}}, "additionalProperties": true})";
  EXPECT_TRUE(allows(open, R"({"a": null, "c": 2})"));
  EXPECT_FALSE(allows(open, R"({"\u0061": 2})"));
  GrammarBuilder builder;
  const Grammar no_parameters = builder.build(builder.json_object(R"({"properties": {}})"));
  EXPECT_TRUE(matches(no_parameters, "{}"));
  EXPECT_FALSE(matches(no_parameters, R"({"c": 2})"));
  EXPECT_FALSE(matches(no_parameters, "1"));
}

TEST(JsonSchema, OnlyJsonIsAllowedAndRunsAreBounded) {
  for (const char* text :
       {"01", "1.", ".5", "+1", "1e", "1e100", "[1,]", "{,}", "NaN", " 1", "\"\t\"", R"("\x")", R"("\ud800")",
        R"("\udc00\ud800")", "\"\xC0\x80\"", "\"\xF4\x90\x80\x80\"", "[  1]", "[\n\n1]"}) {
    EXPECT_FALSE(allows("true", text)) << text;
  }
  for (const size_t more : {0, 1}) {
    EXPECT_EQ(allows("true", "[\n" + repeated(" ", 40 + more) + "1]"), more == 0);
    EXPECT_EQ(allows("true", repeated("9", 20 + more)), more == 0);
    EXPECT_EQ(allows("true", "0." + repeated("9", 20 + more)), more == 0);
  }
  // As a double, this is 1.
  EXPECT_FALSE(allows(R"({"exclusiveMaximum": 1})", "0.99999999999999999999"));
}

TEST(JsonSchema, FixedSpacingForcesThePunctuation) {
  const Grammar grammar = Grammar::from_json_schema(two_numbers, {.fixed_spacing = true});
  EXPECT_EQ(matcher_for(grammar).forced_bytes(99), R"({"a": )");
  EXPECT_TRUE(matches(grammar, R"({"a": 1, "b": 2})"));
  EXPECT_FALSE(matches(grammar, R"({"a": 1,"b": 2})"));
}

TEST(JsonSchema, ReadsOlderDialectsAndOpenApi) {
  EXPECT_TRUE(allows(R"({"type": "string", "enum": ["a"], "nullable": true})", "null"));
  EXPECT_FALSE(allows(R"({"minimum": 1, "exclusiveMinimum": true})", "1"));
  const std::string_view tuple =
      R"({"items": [{"$ref": "#/definitions/n"}], "additionalItems": false, "definitions": {"n": {"type": "null"}}})";
  EXPECT_TRUE(allows(tuple, "[null]"));
  EXPECT_FALSE(allows(tuple, "[null, null]"));
  EXPECT_FALSE(allows(tuple, "[1]"));
}

TEST(JsonSchema, LargeBoundsAreCounted) {
  EXPECT_TRUE(allows(R"({"maxLength": 500000, "pattern": "^a.*z$"})", R"("abz")", {.strict = true}));
  EXPECT_FALSE(allows(R"({"minLength": 500000})", R"("abz")", {.strict = true}));
  EXPECT_TRUE(allows(R"({"pattern": "^[a-z]{2,500000}$"})", R"("abz")", {.strict = true}));
  EXPECT_TRUE(allows(R"({"maxItems": 1e30, "maxLength": 4294967296})", "[1, 2]", {.strict = true}));
}

TEST(JsonSchema, AnUnsupportedKeywordIsRelaxedOrIfStrictNamedWithItsPath) {
  const std::tuple<std::string, std::string, std::string> cases[] = {
      {R"({"type": "array", "uniqueItems": true})", "uniqueItems", "[1, 1]"},
      {R"({"pattern": "(a)\\1"})", "pattern", R"("b")"},
      {R"({"format": "colour"})", "format", R"("b")"},
      {R"({"multipleOf": 0.25})", "multipleOf", "0.3"},
      {R"({"multipleOf": 99991})", "multipleOf", "3"},
      {R"({"if": true, "then": false})", "if", "1"},
      {R"({"not": {"minimum": 1}})", "not", "1"},
      {R"({"oneOf": [{"type": "integer"}, {"type": "number"}]})", "oneOf", "1"},
      {R"({"$ref": "other.json"})", "$ref", "1"},
      {R"({"type": "dict"})", "type", "1"},
      {R"({"minLength": "3"})", "minLength", R"("b")"},
  };
  for (const auto& [inner, keyword, value] : cases) {
    const std::string schema = R"({"properties": {"a/b": )" + inner + "}}";
    const std::string message = "s: #/properties/a~1b/" + keyword + " cannot be enforced: ";
    EXPECT_THAT(error_for(schema, true), HasSubstr(message));
    const Grammar grammar = Grammar::from_json_schema(schema, {.name = "s"});
    EXPECT_THAT(std::vector(grammar.relaxed().begin(), grammar.relaxed().end()), ElementsAre(HasSubstr(message)));
    EXPECT_TRUE(matches(grammar, R"({"a/b": )" + value + "}")) << inner;
  }
  EXPECT_EQ(
      error_for(
          R"({"type": "integer", "format": "int32", "title": "t", "x-own": 1, "$defs": {"unused": {"if": true}}})",
          true),
      "no error");
}

TEST(JsonSchema, WhatNothingSatisfiesIsNamed) {
  EXPECT_EQ(error_for("false"), "s cannot be satisfied: no value is valid for #");
  for (const char* inner : {R"({"type": "integer", "minimum": 0.2, "maximum": 0.8})", R"({"enum": []})",
                            R"({"type": "string", "pattern": "^(aa)*$", "minLength": 3, "maxLength": 3})",
                            R"({"allOf": [{"type": "null"}, {"type": "string"}]})", R"({"$ref": "#/properties/a"})"}) {
    const std::string start = std::string(R"({"type": "object", "properties": {"a": )") + inner + "}";
    EXPECT_EQ(error_for(start + R"(, "required": ["a"]})"),
              "s cannot be satisfied: no value is valid for #/properties/a");
    EXPECT_FALSE(matcher_for(Grammar::from_json_schema(start + "}")).accept_bytes("{\"")) << inner;
  }
  EXPECT_THAT(error_for(R"({"type": "array", "items": {"$ref": "#"}, "minItems": 1})"),
              HasSubstr("#/items must hold another"));
  EXPECT_THAT(error_of([] { GrammarBuilder().json_object(R"({"type": "string"})"); }), HasSubstr("no object is valid"));
}

TEST(JsonSchema, BadAndOversizedSchemasAreRefused) {
  EXPECT_THAT(error_for("{\n  oops"), HasSubstr("s is not JSON: parse error at line 2, column 3"));
  EXPECT_THAT(error_for("[]"), HasSubstr("must be an object or a boolean, not array"));
  EXPECT_EQ(error_for(R"({"items": {"$ref": "#/$defs/gone"}})"),
            R"(s: #/items/$ref is "#/$defs/gone", where there is no schema)");
  EXPECT_THAT(error_for(repeated(R"({"items":)", 100'000)), HasSubstr("nested more than 128 deep"));
  EXPECT_THAT(error_for("{" + repeated(R"("a":1,)", 5000)), HasSubstr("more than 4096 keys"));
  EXPECT_THAT(error_for(std::string(5 << 20, ' ')), HasSubstr("the limit is 4194304"));
  const std::string either = R"({"anyOf": [{"minimum": 1}, {"maximum": 9}]},)";
  EXPECT_THAT(error_for(R"({"allOf": [)" + repeated(either, 40) + "true]}"), HasSubstr("too complex"));
  std::string chain = R"({"$ref": "#/0")";
  for (int link = 0; link < 200; ++link) chain += fmt::format(R"(, "{}": {{"$ref": "#/{}"}})", link, link + 1);
  EXPECT_THAT(error_for(chain + R"(, "200": true})"), HasSubstr("more than 128 references"));
}

TEST(JsonSchema, ALargePartCountsInEveryBranchThatSharesIt) {
  const std::string text = '"' + std::string(200'000, 'a') + '"';
  const std::string branches = repeated(R"({"type": ["string", "object"]},)", 1000) + "true";
  for (const std::string& large : {R"("const": )" + text, R"("required": [)" + text + "]",
                                   R"("properties": {)" + text + R"(: true}, "additionalProperties": false)"}) {
    EXPECT_THAT(error_for("{" + large + R"(, "anyOf": [)" + branches + "]}"), HasSubstr("too complex"));
  }
  EXPECT_THAT(
      error_for(R"({"enum": [)" + text + R"(], "allOf": [)" + repeated(R"({"minLength": 1},)", 1000) + "true]}"),
      HasSubstr("too complex"));
}

TEST(JsonSchema, AnAutomatonWithTooManyEdgesIsRelaxed) {
  std::string names;
  for (char32_t letter = 0x10000; letter < 0x10000 + 20'000; ++letter) {
    names += '"';
    append_utf8(names, letter);
    names += "\",";
  }
  const Grammar grammar = Grammar::from_json_schema(R"({"propertyNames": {"not": {"enum": [)" + names + "0]}}}");
  EXPECT_THAT(grammar.relaxed(), ElementsAre(HasSubstr("too large an automaton")));
}

TEST(JsonSchema, TaggedObjectsHoldBareStringsAndJson) {
  GrammarBuilder builder;
  const GrammarBuilder::Tags tags{builder.literal("<"), builder.literal(">"), builder.literal("</>"), "</>"};
  const std::string_view schema = R"({"required": ["text"], "properties": {"text": {"type": "string", "minLength": 1},
      "mode": {"enum": ["a\"b", 1]}, "flag": {"type": "boolean"}, "list": {"type": "array", "items": {"type": "string"}}}})";
  const Grammar grammar = builder.build(builder.tagged_object(schema, {.any_order = true}, tags));
  for (const char* text : {"<text>say \"hi\"\n</ ></>", "<mode>a\"b</><text>007</>",
                           "<text>x</><flag>True</><mode>1</>", "<list>[\"a\"]</><flag>false</><text>x</>"}) {
    EXPECT_TRUE(matches(grammar, text)) << text;
  }
  for (const char* text :
       {"", "<text></>", "<text>a</>b</>", "<text>x</><text>x</>", "<text>x</><list>[a]</>", "<text>x</><other>1</>"}) {
    EXPECT_FALSE(matches(grammar, text)) << text;
  }
  const Grammar open = builder.build(builder.tagged_object(R"({"additionalProperties": {"type": "null"}})", {}, tags));
  EXPECT_TRUE(matches(open, "") && matches(open, "<any-name>None</>"));
  EXPECT_FALSE(matches(open, "<a b>null</>"));
}

}  // namespace
}  // namespace benthic
