#pragma once

#include "server/job.h"

namespace benthic {
class Service;
}

namespace benthic::openai {

// For "truncation": "auto". If the conversation does not fit, its oldest turns go until a quarter of the context is
// free. The opening system messages and the last turn stay, so the job may still overflow.
Job truncated_chat_job(const Service& service, const Conversation& conversation);

}  // namespace benthic::openai
