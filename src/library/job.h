#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <thread>

#include "library/channel.h"
#include "library/home_process.h"

struct benthic_job {
  // What it returns becomes the last event, and what it throws the job's failure.
  using Work = std::function<benthic::Outcome(const std::shared_ptr<benthic::Channel>&, const std::stop_token&)>;

  explicit benthic_job(Work work);

  benthic::HomeProcess home;
  // A tool's thread may outlast the job by a moment.
  const std::shared_ptr<benthic::Channel> channel = std::make_shared<benthic::Channel>();
  std::jthread thread;
};
