#include "server/conversation_dates.h"

#include <algorithm>

namespace benthic {

std::time_t ConversationDates::date_for(const Conversation& conversation, std::time_t now) {
  const std::vector<Message>& messages = conversation.messages;
  const auto first_reply = std::ranges::find(messages, Role::assistant, &Message::role);
  Hasher opening;
  for (auto message = messages.begin(); message != first_reply; ++message) {
    opening.add_text(message->text);
    for (const PlacedImage& placed : message->images) opening.add(placed.image.digest());
  }

  const std::lock_guard lock(mutex_);
  std::time_t& date = dates_.use(opening.finish());
  if (date == 0 || first_reply == messages.end()) date = now;
  return date;
}

}  // namespace benthic
