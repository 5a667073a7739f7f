#pragma once

#include "engine/request.h"
#include "server/json.h"

namespace benthic {

// llama.cpp's `timings`: cache_n (reused), prompt_n (computed), prompt_ms, prompt_per_token_ms, prompt_per_second, the
// same four for predicted, and draft_n and draft_n_accepted if anything was drafted.
Json timings(const Result& result);
// llama.cpp's `prompt_progress`: total, cache, processed and time_ms.
Json prompt_progress(const Progress& progress);

}  // namespace benthic
