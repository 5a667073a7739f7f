#pragma once

#include "server/job.h"
#include "server/json.h"

namespace benthic {

class Exchange;
class Service;

namespace llama {

// A job with the options of a /completion request, and no prompt yet. The exchange's log line names each sampler that
// the request turns on and benthic lacks.
Job read_settings(const Field& body, const Service& service, Exchange& exchange);
// The same options, as llama.cpp's `generation_settings`.
Json generation_settings(const Job& job);

}  // namespace llama
}  // namespace benthic
