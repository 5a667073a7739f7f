#pragma once

#include "agent/agent.h"
#include "agent/observer.h"

namespace benthic {

struct RelayedReply {
  Reply reply;
  bool cycled = false;  // its tokens went round in a circle, and were cut off
};

// Gets a reply from an engine that some other thread steps, and tells the observer of it on this one. It ends the reply
// early at a repeated call, at the most calls allowed, and in a cycle. The request is over when it returns or throws.
RelayedReply relay_reply(Engine& engine, const Replier& replier, const Prompt& prompt, const AgentOptions& options,
                         Observer& observer);

}  // namespace benthic
