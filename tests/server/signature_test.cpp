#include "server/anthropic/signature.h"

#include <gtest/gtest.h>

namespace benthic::anthropic {
namespace {

// The base64 is from RFC 4648. Stored conversations hold these signatures, so they have to stay readable.
TEST(Signature, CarriesReasoningOfEveryPadding) {
  const std::pair<std::string, std::string> cases[] = {
      {"foob", "benthic1Zm9vYg=="}, {"fooba", "benthic1Zm9vYmE="}, {"foobar", "benthic1Zm9vYmFy"}};
  for (const auto& [reasoning, signature] : cases) {
    EXPECT_EQ(carrying_signature(reasoning), signature);
    EXPECT_EQ(carried_reasoning(signature), reasoning);
  }
}

TEST(Signature, FindsNoReasoningInAForeignOrDamagedOne) {
  for (const char* signature : {"", "Zm9vYmFy", "benthic1", "benthic1=", "benthic1Zm9vY", "benthic1!!!!",
                                "benthic1Zm9vYg", "benthic1Zm9v\nYmFy", "benthic1Zm9-"}) {
    EXPECT_EQ(carried_reasoning(signature), "") << signature;
  }
}

}  // namespace
}  // namespace benthic::anthropic
