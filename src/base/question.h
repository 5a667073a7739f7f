#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace benthic {

// Puts a question on the controlling terminal, wherever the standard streams go, and returns the line typed in answer.
// What was typed before the question does not count. The answer is empty if the input ends or `gives_up` says yes, and
// there is none if this process has no terminal or is in the background.
std::optional<std::string> ask_at_terminal(std::string_view question, const std::function<bool()>& gives_up);

}  // namespace benthic
