#include "server/status.h"

#include <nlohmann/json.hpp>

#include "engine/engine.h"
#include "server/activity.h"
#include "server/json.h"
#include "server/service.h"

namespace benthic {
namespace {

Json or_null(std::optional<int> value) { return value ? Json(*value) : Json(); }

Json rate(int tokens, double seconds) { return tokens > 0 && seconds > 0 ? Json(tokens / seconds) : Json(); }

Json describe(const ReplyRecord& record, double now) {
  const bool is_queued = std::string_view(record.state) == "queued";
  // The first token comes from the prompt's logits, and takes no step. A stop token takes one, and is not counted.
  const int decoded = record.generated - (std::string_view(record.state) == "stop" ? 0 : 1);
  return {{"id", record.id},
          {"route", record.route},
          {"age", now - record.submitted_at},
          {"state", record.state},
          {"prompt_tokens", record.prompt_tokens},
          {"reused", record.reused},
          {"computed", record.computed},
          {"generated", record.generated},
          {"depth", record.reused + record.computed + record.generated},
          {"queue_seconds", is_queued ? now - record.submitted_at : record.queue_seconds},
          {"prefill_rate", rate(record.computed, record.prefill_seconds)},
          {"decode_rate", rate(record.generated > 1 ? decoded : 0, record.decode_seconds)},
          {"drafted", record.drafted},
          {"drafts_accepted", record.drafts_accepted},
          {"diverged_at", or_null(record.diverged_at)}};
}

Json describe(const std::deque<ReplyRecord>& records, double now) {
  Json list = Json::array();
  for (const ReplyRecord& record : records) list.push_back(describe(record, now));
  return list;
}

Json describe(const Activity::MissRecord& record, double now) {
  const Miss& miss = record.miss;
  return {{"id", record.id},
          {"age", now - record.at},
          {"prompt_tokens", miss.prompt_tokens},
          {"reused", miss.reused},
          {"diverged_at", or_null(miss.diverged_at)},
          {"message", or_null(miss.message)},
          {"reason", name_of(miss.reason)},
          {"explanation", explain(miss)}};
}

}  // namespace

std::string status_json(const Service& service, std::string_view cache_salt) {
  const EngineStats engine = service.engine().stats();
  const Activity::View view = service.activity().view(cache_salt);
  const double now = seconds_now();
  return dump({{"version", BENTHIC_VERSION},
               {"model", service.name()},
               {"context", service.context()},
               {"vision", service.sees_images()},
               {"uptime", service.activity().uptime()},
               {"engine", {{"running", engine.running}, {"waiting", engine.waiting}}},
               {"cache",
                {{"used_bytes", engine.used_bytes},
                 {"cached_bytes", engine.cached_bytes},
                 {"memory_budget", engine.memory_budget},
                 {"cache_budget", engine.cache_budget},
                 {"evictions", engine.evictions}}},
               {"totals",
                {{"requests", view.totals.replies},
                 {"prompt_tokens", view.totals.prompt_tokens},
                 {"reused", view.totals.reused},
                 {"computed", view.totals.computed},
                 {"generated", view.totals.generated}}},
               {"running", describe(view.running, now)},
               {"recent", describe(view.recent, now)},
               {"last_miss", view.last_miss ? describe(*view.last_miss, now) : Json()}});
}

}  // namespace benthic
