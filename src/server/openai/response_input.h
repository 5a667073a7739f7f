#pragma once

#include <string>
#include <vector>

#include "chat/message.h"
#include "server/image_reader.h"
#include "server/json.h"

namespace benthic::openai {

class ResponseStore;
class ResponseTools;

// The history that previous_response_id names, and then the items of `input`. An item may add to the tools.
std::vector<Message> read_response_input(const Field& body, ResponseStore& store, const std::string& cache_salt,
                                         ResponseTools& tools, ImageReader& images);

}  // namespace benthic::openai
