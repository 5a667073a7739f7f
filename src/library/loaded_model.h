#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <thread>

#include "chat/chat_formats.h"
#include "chat/reply.h"
#include "library/home_process.h"
#include "library/settings.h"
#include "package/state_blobs.h"

namespace benthic {

// What a model's handle, its agents and its jobs share. A thread of its own steps the engine.
class LoadedModel {
 public:
  // `draft` may be null.
  LoadedModel(Package package, const Package* draft, const LoadSettings& settings);

  const Package& package() const { return package_; }
  const benthic_facts& facts() const { return facts_; }
  const Replier& replier() const { return replier_; }
  // Throws if the model has no template that works.
  const ChatFormats& formats() const;
  Engine& engine() { return runtime_.engine(); }
  StateBlobs& blobs() { return blobs_; }

  int prefill_chunk() const { return prefill_chunk_; }
  void set_prefill_chunk(int tokens);

  // As Engine::generate, but a stop ends the request even while it waits for its turn.
  Result run(Request request, const std::stop_token& stop);

 private:
  const Package package_;
  std::exception_ptr template_fault_;
  const std::optional<ChatFormats> formats_;
  const Replier replier_;
  Runtime runtime_;
  StateBlobs blobs_;
  const std::string device_;
  const benthic_facts facts_;
  std::atomic<int> prefill_chunk_;
  std::jthread stepper_;
};

}  // namespace benthic

struct benthic_model {
  std::shared_ptr<benthic::LoadedModel> loaded;
  benthic::HomeProcess home;
};
