// The server-sent events of an MCP server.

#include "agent/mcp/event_stream.h"

#include <random>

#include "fuzz/support/target.h"

namespace benthic::fuzz {

void try_input(std::string_view input) {
  mcp::EventStream whole;
  const std::vector<std::string> expected = whole.push(input);
  require(whole.held_bytes() <= input.size(), "no more is held than was sent");
  require(whole.retry_milliseconds().value_or(0) >= 0, "a wait is not negative");
  require(whole.last_id().find_first_of(std::string_view("\r\n\0", 3)) == std::string::npos, "an id fits in a header");

  mcp::EventStream cut;
  std::vector<std::string> events;
  std::minstd_rand random(seed_of(input));
  while (!input.empty()) {
    const std::string_view chunk = input.substr(0, random() % 8);
    for (std::string& event : cut.push(chunk)) events.push_back(std::move(event));
    input.remove_prefix(chunk.size());
  }
  require(events == expected && cut.last_id() == whole.last_id(), "chunking changes nothing");
}

}  // namespace benthic::fuzz
