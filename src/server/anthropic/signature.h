#pragma once

#include <string>
#include <string_view>

// Clients hand a thinking block's signature back unchanged. It proves nothing here, and none is refused.
namespace benthic::anthropic {

// For a block that shows its reasoning.
std::string short_signature(std::string_view reasoning);
// For a block that shows none. It holds the reasoning, so that the next prompt has it again, on any replica.
std::string carrying_signature(std::string_view reasoning);
// Empty unless the signature came from carrying_signature().
std::string carried_reasoning(std::string_view signature);

}  // namespace benthic::anthropic
