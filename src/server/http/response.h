#pragma once

#include <string>
#include <utility>
#include <vector>

#include "server/http/channel.h"
#include "server/http/exchange.h"
#include "server/http/router.h"

namespace benthic {

// The Exchange that writes to a real client.
class Response final : public Exchange {
 public:
  // What the request asks of the response's form. The defaults suit one that could not be read.
  struct Framing {
    bool head_only = false;
    bool may_chunk = false;
    bool keeps_connection = false;
  };

  Response(Channel& channel, const HttpRequest& request);

  const HttpRequest& request() const override { return request_; }
  void set_header(std::string_view name, std::string_view value) override;
  void send(int status, std::string_view content_type, std::string_view body) override;
  void keep_alive() override;
  void begin_stream(std::string_view content_type) override;
  void write(std::string_view bytes) override;
  bool is_streaming() const override { return phase_ == Phase::streaming; }
  void wait(double seconds) override { channel_.wait(seconds); }
  void wake() override { channel_.wake(); }
  void note(std::string_view text) override;

  // Reports the error as well as what has been sent allows.
  void send_error(const HttpError& error, const ErrorFormat& format);
  // After the handler.
  void finish();

  // For the log: that of an error, even if 200 had gone out before it.
  int status() const { return status_; }
  const std::string& notes() const { return notes_; }

  Framing framing;

 private:
  enum class Phase { unsent, padding, streaming, sent };

  std::string head(int status, std::string_view content_type, std::string_view length_header);
  void begin_body(std::string_view content_type, Phase phase);

  Channel& channel_;
  const HttpRequest& request_;
  std::vector<std::pair<std::string, std::string>> headers_;
  Phase phase_ = Phase::unsent;
  int status_ = 0;
  std::string notes_;
};

}  // namespace benthic
