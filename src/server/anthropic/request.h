#pragma once

#include "server/job.h"
#include "server/json.h"

namespace benthic {

class Exchange;
class Service;

namespace anthropic {

// The work that a Messages request asks for. The exchange's log line hears of any tool that is skipped.
Job read_job(const Field& body, const Service& service, Exchange& exchange);

}  // namespace anthropic
}  // namespace benthic
