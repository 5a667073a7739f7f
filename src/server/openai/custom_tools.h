#pragma once

#include <string>
#include <string_view>

#include "chat/message.h"
#include "server/json.h"

// A custom tool takes free text. Open models are trained to call functions, so they see one with a single string,
// {"input": TEXT}.
namespace benthic::openai {

// From {name, description, format}. A grammar is shown to the model, and not enforced.
Tool read_custom_tool(const Field& definition);
std::string custom_arguments(const std::string& input);

// Takes the text out of such arguments while they are being written.
class CustomInputStream {
 public:
  // The pieces are valid UTF-8, and so are the results. Half an escape is held back.
  std::string push(std::string_view arguments);

 private:
  int quotes_ = 0;  // two go around the key, the third opens the text and the fourth ends it
  std::string held_;
};

}  // namespace benthic::openai
