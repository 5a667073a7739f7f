// A conversation in which each argument is a turn of the user's.
//
//     chat MODEL "What is the capital of France?" "And of Italy?"

#include <benthic/benthic.hpp>
#include <iostream>

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: chat MODEL MESSAGE...\n";
    return 2;
  }
  try {
    benthic::Model model(argv[1]);
    benthic::Conversation conversation;
    const benthic::Listener printer{.on_text = [](std::string_view piece) { std::cout << piece << std::flush; }};
    for (int turn = 2; turn < argc; ++turn) {
      conversation.add_user(argv[turn]);
      conversation.add_reply(model.chat(conversation, {.max_tokens = 200, .temperature = 0}, printer));
      std::cout << '\n';
    }
  } catch (const benthic::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
