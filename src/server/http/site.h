#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "server/http/guards.h"
#include "server/http/options.h"
#include "server/http/router.h"

namespace benthic {

// How many responses there have been, by the route's pattern and the status.
using ResponseCounts = std::map<std::pair<std::string, int>, int64_t>;

// What a server's connections share.
struct Site {
  explicit Site(HttpOptions given) : options(std::move(given)), guards(options) {}

  const HttpOptions options;
  const Guards guards;
  std::atomic<const Router*> router = nullptr;  // null while the model loads
  std::atomic<bool> draining = false;
  std::atomic<int> requests = 0;         // under way
  std::atomic<uint64_t> body_bytes = 0;  // that they hold

  std::mutex mutex;
  ResponseCounts responses;
};

}  // namespace benthic
