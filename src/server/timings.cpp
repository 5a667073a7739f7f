#include "server/timings.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace benthic {

Json timings(const Result& result) {
  Json json = {{"cache_n", result.reused}};
  const auto add = [&json](const std::string& stage, size_t tokens, double seconds) {
    const auto count = static_cast<double>(tokens);
    json[stage + "_n"] = tokens;
    json[stage + "_ms"] = seconds * 1000;
    json[stage + "_per_token_ms"] = tokens > 0 ? seconds * 1000 / count : 0;
    json[stage + "_per_second"] = seconds > 0 ? count / seconds : 0;
  };
  add("prompt", result.computed, result.prefill_seconds);
  add("predicted", result.tokens.size(), result.decode_seconds);
  if (result.drafted > 0) {
    json["draft_n"] = result.drafted;
    json["draft_n_accepted"] = result.drafts_accepted;
  }
  return json;
}

Json prompt_progress(const Progress& progress) {
  return {{"total", progress.total},
          {"cache", progress.reused},
          {"processed", progress.done},
          {"time_ms", std::lround(progress.seconds * 1000)}};
}

}  // namespace benthic
