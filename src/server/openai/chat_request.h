#pragma once

#include "chat/chat_template.h"
#include "server/job.h"
#include "server/json.h"

namespace benthic {
class Service;
}

// The body of a Chat Completions request.
namespace benthic::openai {

// All that shapes the prompt: messages, tools, reasoning_effort and chat_template_kwargs.
Conversation read_chat_conversation(const Field& body, const Service& service);
// With continue_final_message, the model goes on with the assistant's last message.
Ending read_chat_ending(const Field& body);
Job read_chat_job(const Field& body, const Service& service);

}  // namespace benthic::openai
