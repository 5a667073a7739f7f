#pragma once

#include <ctime>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "server/generation.h"
#include "server/json.h"

namespace benthic {
class Exchange;
}

namespace benthic::openai {

// What Chat Completions and Completions put around their choices, whole or chunk by chunk.
class Envelope {
 public:
  struct Names {
    std::string_view id_prefix;
    std::string_view whole;
    std::string_view chunk;
  };

  // Reads stream, stream_options and return_progress.
  Envelope(const Names& names, const Field& body, std::string model, Exchange& exchange);

  bool is_streamed() const { return is_streamed_; }

  void send_whole(Json choices, const Generation& generation, int choices_per_prompt) const;

  void send_chunk(Json choice) const;
  // `choice` adds nothing to the reply. Nothing is sent unless the request asked for progress.
  void send_progress(Json choice, const Progress& progress) const;
  void send_last_chunk(Json choice, const Generation& generation, int index);
  // The first choice whose last chunk is still to come. A keep-alive is an empty chunk of it, because some clients'
  // timers do not count comments.
  std::optional<int> open_choice(const Generation& generation) const;
  void end_stream(const Generation& generation, int choices_per_prompt) const;

 private:
  Json around(Json choices) const;

  Exchange& exchange_;
  bool is_streamed_;
  bool includes_usage_;
  bool includes_progress_;
  std::string id_;
  std::string_view object_;
  std::string model_;
  std::time_t created_ = std::time(nullptr);
  std::set<int> closed_choices_;
};

}  // namespace benthic::openai
