#pragma once

#include <string>

#include "base/console.h"
#include "chat/reply.h"

namespace benthic {

enum class ReplyOutput { text, json };

// Generates a reply and shows it: the answer on stdout; progress, reasoning and the closing line on stderr.
Reply print_reply(Engine& engine, const Replier& replier, const Prompt& prompt, const ReplyOptions& options,
                  ReplyOutput output, const InterruptScope& interrupt);

}  // namespace benthic
