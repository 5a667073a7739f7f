#include "server/openai/truncation.h"

#include <algorithm>
#include <bit>

#include "server/service.h"

namespace benthic::openai {
namespace {

bool fits(const Job& job, int tokens) { return !job.oversize && std::ssize(job.prompt.tokens) <= tokens; }

}  // namespace

Job truncated_chat_job(const Service& service, const Conversation& conversation) {
  Job whole = service.chat_job(conversation);
  if (fits(whole, service.context() - 1)) return whole;

  // A turn starts with a user's message, so no result loses its call.
  const std::vector<Message>& messages = conversation.messages;
  std::vector<ptrdiff_t> turns;
  for (ptrdiff_t index = 0; index < std::ssize(messages); ++index) {
    if (messages[index].role == Role::user) turns.push_back(index);
  }
  if (turns.size() < 2) return whole;
  const auto opening = std::ranges::find_if(messages, [](const Message& one) { return one.role != Role::system; });
  const auto starting_at = [&](ptrdiff_t start) {
    Conversation shorter = conversation;
    shorter.messages.erase(shorter.messages.begin() + (opening - messages.begin()), shorter.messages.begin() + start);
    return service.chat_job(std::move(shorter));
  };
  const int room = service.context() - service.context() / 4;
  const auto first = std::partition_point(turns.begin(), turns.end() - 1,
                                          [&](ptrdiff_t start) { return !fits(starting_at(start), room); });
  // A round number of turns goes, so that the next few requests are cut at the same place and find it in the cache.
  const size_t step = std::bit_floor(std::max<size_t>((turns.end() - first) / 2, 1));
  return starting_at(turns[round_up<size_t>(first - turns.begin(), step)]);
}

}  // namespace benthic::openai
