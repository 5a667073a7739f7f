#pragma once

#include <vector>

#include "chat/message.h"
#include "server/image_reader.h"
#include "server/json.h"

namespace benthic::anthropic {

// A request's `system` and `messages`.
//
// A block that the model cannot read, such as a PDF, is refused only in the newest turn of a request without tools.
// Elsewhere a note takes its place: an agent resends its whole history, so one refusal would end its conversation.
std::vector<Message> read_messages(const Field& body, ImageReader& images);

}  // namespace benthic::anthropic
