// An agent with one tool, which prints every event. CMakeLists.txt builds it.
//
//     letters_cpp MODEL "How many letters are in the word benthic?"

#include <benthic/benthic.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

namespace {

std::string count_letters(std::string_view arguments, const std::stop_token& /*stop*/) {
  return std::to_string(nlohmann::json::parse(arguments).at("word").get<std::string>().size());
}

template <class... Parts>
void print(const Parts&... parts) {
  (std::cout << ... << parts) << '\n';
}

const benthic::Listener kPrinter{
    .on_progress = [](const auto& at) { print("progress: ", at.done, " of ", at.total, ", ", at.reused, " reused"); },
    .on_reasoning = [](auto piece) { print("reasoning: ", piece); },
    .on_text = [](auto piece) { print("text: ", piece); },
    .on_message =
        [](const auto& reply) { print("message: ", reply.text, " (", reply.message.calls.size(), " calls)"); },
    .on_tool_call = [](const auto& call) { print("tool call: ", call.name, " ", call.arguments); },
    .on_invalid_call = [](const auto& call, auto problem) { print("invalid call: ", call.name, ": ", problem); },
    .on_tool_result = [](const auto& result) { print("tool result: ", result.name, " gave ", result.text); },
    .on_done = [](const auto& result) { print("done: ", result.finish, " after ", result.rounds, " rounds"); },
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: letters_cpp MODEL TASK\n";
    return 2;
  }
  try {
    benthic::Model model(argv[1]);
    benthic::Agent agent(model, {.max_tokens = 200, .temperature = 0});
    agent.add_tool({"count_letters", "Counts the letters in a word.",
                    R"({"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]})"},
                   count_letters);
    agent.run(argv[2], {}, kPrinter);
  } catch (const benthic::Error& error) {
    std::cerr << benthic_status_name(error.status()) << ": " << error.what() << '\n';
    return 1;
  }
}
