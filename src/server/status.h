#pragma once

#include <string>
#include <string_view>

namespace benthic {

class Service;

// The body of GET /status. It lists only the requests with this salt, which the header X-Cache-Salt gives, and holds no
// text of theirs. Times are in seconds, and rates in tokens a second; a rate that is not known yet is null.
//
//     {"version", "model", "context", "uptime",
//      "engine": {"running", "waiting"},
//      "cache": {"used_bytes", "cached_bytes", "memory_budget", "cache_budget", "evictions"},
//      "totals": {"requests", "prompt_tokens", "reused", "computed", "generated"},
//      "running": [REQUEST], "recent": [REQUEST],                                    newest first; at most 100 recent
//      "last_miss": null or {"id", "age", "prompt_tokens", "reused", "diverged_at", "message", "reason",
//      "explanation"}}
//
//     REQUEST: {"id", "route", "age", "state", "prompt_tokens", "reused", "computed", "generated", "depth",
//               "queue_seconds", "prefill_rate", "decode_rate", "drafted", "drafts_accepted", "diverged_at"}
//
// "id" is the x-request-id, which the choices of one request share. "state" is queued, prefill or decode, and then
// stop, length, cancelled or error. "reason" is a name from MissReason, and "explanation" says the same in a sentence.
// "message" counts the rendered messages before the token at "diverged_at"; either may be null.
std::string status_json(const Service& service, std::string_view cache_salt);

}  // namespace benthic
