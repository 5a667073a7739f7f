#pragma once

#include <vector>

#include "server/job.h"
#include "server/json.h"

namespace benthic {

class Exchange;
class Service;

namespace llama {

// Runs the jobs, which differ only in their prompts, and answers as /completion does. `body` says in what form.
void complete(std::vector<Job> jobs, const Field& body, Service& service, Exchange& exchange);

}  // namespace llama
}  // namespace benthic
