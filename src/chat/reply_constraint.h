#pragma once

#include <memory>

#include "chat/reply_grammars.h"
#include "engine/constraint.h"

namespace benthic {

// Keeps a reply to its rules; see docs/tools.md. Null if they leave it free. `stop_tokens` are those that it may end
// with. Throws invalid_argument for a bad schema or grammar, and for a strict tool that cannot be enforced.
std::shared_ptr<Constraint> constrain_reply(std::shared_ptr<const ReplyRules> rules,
                                            std::shared_ptr<ReplyGrammars> grammars, const Prompt& prompt,
                                            const ReplyOptions& options, std::vector<Token> stop_tokens);

}  // namespace benthic
