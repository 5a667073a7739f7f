#pragma once

#include <string>
#include <vector>

#include "chat/reply.h"
#include "server/json.h"

namespace benthic {
class ImageReader;
class Service;
}  // namespace benthic

// The fields that several of OpenAI's protocols share.
namespace benthic::openai {

// A developer is the system.
Role read_role(const Field& role);
// Nothing, a string, or parts of text and images. A newline joins two texts. Refuses audio and files.
Message read_content(Role role, const Field& content, ImageReader& images);

// Turns thinking on or off, and gives the template the nearest effort that it accepts.
void read_reasoning_effort(const Field& effort, const Service& service, Conversation& conversation);
// `format` is the body's response_format, or in Responses its text.format.
void read_answer_format(const Field& body, const Field& format, ReplyOptions& options);

// A string, a list of ids, or a list of either, as one field for each text.
std::vector<Field> split_texts(const Field& texts, size_t most);

}  // namespace benthic::openai
