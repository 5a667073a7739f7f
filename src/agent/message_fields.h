#pragma once

#include <vector>

#include "agent/json.h"
#include "chat/message.h"

// The parts of a conversation as JSON, which its file and the agent's events share.

namespace benthic {

JsonObject fields_of(const ToolCall& call);
JsonObject fields_of(const Tool& tool);
JsonObject fields_of(const Message& message);
// Its type and size alone.
JsonObject fields_of(const PlacedImage& placed);

template <class Item>
JsonArray list_of(const std::vector<Item>& items) {
  JsonArray list;
  for (const Item& item : items) list.emplace_back(fields_of(item));
  return list;
}

}  // namespace benthic
