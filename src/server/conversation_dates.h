#pragma once

#include <ctime>
#include <mutex>

#include "base/hash.h"
#include "chat/message.h"
#include "server/recent_map.h"

namespace benthic {

// Some templates print today's date near the top, so midnight would cost every conversation its cache. A conversation
// keeps the date on which it began, and is known by its messages up to the first reply. Any thread may use it.
class ConversationDates {
 public:
  std::time_t date_for(const Conversation& conversation, std::time_t now);

 private:
  static constexpr size_t kMostConversations = 4096;

  std::mutex mutex_;
  RecentMap<Hash, std::time_t> dates_{kMostConversations};
};

}  // namespace benthic
