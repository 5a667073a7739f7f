#pragma once

#include <cstdint>
#include <optional>

#include "chat/reply.h"
#include "cli/command_line.h"
#include "package/package.h"

namespace benthic {

// Declares the flags for length, sampling, stop strings, a full context and speculation.
class ReplyFlags {
 public:
  explicit ReplyFlags(CommandLine& line);
  ReplyFlags(const ReplyFlags&) = delete;
  ReplyFlags& operator=(const ReplyFlags&) = delete;

  // The package's sampling settings fill in what no flag gave. Throws if a value is out of range.
  ReplyOptions options_for(const Package& package) const;
  bool has_seed() const { return seed_.has_value(); }

 private:
  void declare_length(CommandLine& line);
  void declare_sampling(CommandLine& line);
  void declare_speculation(CommandLine& line);

  ReplyOptions options_;
  int max_tokens_ = -1;
  std::optional<uint64_t> seed_;
  std::optional<float> temperature_;
  std::optional<int> top_k_;
  std::optional<float> top_p_;
  std::optional<float> min_p_;
  std::optional<float> repeat_penalty_;
  std::optional<int> repeat_last_n_;
  std::optional<float> presence_penalty_;
  std::optional<float> frequency_penalty_;
  std::vector<LogitBias> logit_bias_;
};

}  // namespace benthic
