#include "library/job.h"

#include <algorithm>
#include <utility>

#include "library/boundary.h"
#include "library/inputs.h"
#include "text/utf8.h"

using namespace benthic;

benthic_job::benthic_job(Work work)
    : thread([this, work = std::move(work)](const std::stop_token& stop) {
        try {
          Outcome outcome = work(channel, stop);
          const int round = std::max(1, outcome.rounds);
          channel->send({.type = BENTHIC_EVENT_DONE, .round = round, .outcome = std::move(outcome)});
        } catch (...) {
          channel->fail(std::current_exception());
        }
      }) {}

benthic_status benthic_job_next(benthic_job* job, int32_t milliseconds, const benthic_event** event) {
  return guarded([&] {
    const benthic_event*& next = output(event, "event");
    next = required(job, "job").channel->receive(milliseconds);
  });
}

benthic_status benthic_job_wait(benthic_job* job, benthic_listener listener, void* user_data,
                                const benthic_result** result) {
  return guarded([&] {
    if (result != nullptr) *result = nullptr;
    Channel& channel = *required(job, "job").channel;
    const benthic_event* event = nullptr;
    do {
      event = channel.receive(-1);
      if (listener != nullptr) {
        listener(job, event, user_data);
      } else if (event->type == BENTHIC_EVENT_RUN_TOOL) {
        channel.answer(event->ticket, "the application has no listener to run the tool", true);
      }
    } while (event->type != BENTHIC_EVENT_DONE);
    if (result != nullptr) *result = event->result;
  });
}

benthic_status benthic_job_answer(benthic_job* job, uint64_t ticket, const char* text, size_t size, int32_t is_error) {
  return guarded([&] {
    required(job, "job").channel->answer(ticket, repair_utf8(bytes_argument(text, size, "text")), is_error != 0);
  });
}

benthic_status benthic_job_answer_parts(benthic_job* job, uint64_t ticket, const benthic_part* parts, size_t count) {
  return guarded([&] {
    Channel& channel = *required(job, "job").channel;
    const std::span<const benthic_part> given = items_argument(parts, count, "parts");
    try {
      channel.answer(ticket, parts_argument(given, false), false);
    } catch (const Error& error) {
      channel.answer(ticket, fmt::format("the result cannot be read: {}", error.what()), true);
    }
  });
}

void benthic_job_cancel(benthic_job* job) {
  if (job != nullptr && job->home.is_this()) job->thread.request_stop();
}

void benthic_job_free(benthic_job* job) { free_at_home(job); }
