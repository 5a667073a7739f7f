#include "server/http/response.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/ascii.h"
#include "base/error.h"
#include "server/http/wire.h"

namespace benthic {
namespace {

bool has_no_body(int status) { return status == 204 || status == 304; }

}  // namespace

Response::Response(Channel& channel, const HttpRequest& request)
    : channel_(channel),
      request_(request),
      headers_{{"Server", "benthic"}, {"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}} {}

void Response::set_header(std::string_view name, std::string_view value) {
  const std::string lowered = lower_case(name);
  std::erase_if(headers_, [&](const auto& header) { return lower_case(header.first) == lowered; });
  std::string one_line(value);
  std::erase_if(one_line, [](char byte) { return byte == '\r' || byte == '\n' || byte == '\0'; });
  headers_.emplace_back(name, std::move(one_line));
}

std::string Response::head(int status, std::string_view content_type, std::string_view length_header) {
  BENTHIC_CHECK(phase_ == Phase::unsent);
  status_ = status;
  // OpenAI's clients read the first name, and Anthropic's the second.
  std::string text = fmt::format("HTTP/1.1 {0} {1}\r\nX-Request-Id: {2}\r\nRequest-Id: {2}\r\n", status,
                                 reason_phrase(status), request_.id);
  if (!has_no_body(status)) text += fmt::format("Content-Type: {}\r\n{}", content_type, length_header);
  for (const auto& [name, value] : headers_) text += fmt::format("{}: {}\r\n", name, value);
  if (!framing.keeps_connection) text += "Connection: close\r\n";
  return text + "\r\n";
}

void Response::send(int status, std::string_view content_type, std::string_view body) {
  if (phase_ == Phase::padding) {
    write(body);
    status_ = status;
    if (status == 200) return finish();
    // It is too late for a status. A body that never ends properly keeps the client from taking this for an answer.
    framing.keeps_connection = false;
    phase_ = Phase::sent;
    return;
  }
  std::string text = head(status, content_type, fmt::format("Content-Length: {}\r\n", body.size()));
  if (!framing.head_only && !has_no_body(status)) text += body;
  phase_ = Phase::sent;
  channel_.send(text);
}

void Response::begin_body(std::string_view content_type, Phase phase) {
  // Asks nginx to pass each piece on at once.
  set_header("X-Accel-Buffering", "no");
  const std::string text = head(200, content_type, framing.may_chunk ? "Transfer-Encoding: chunked\r\n" : "");
  phase_ = phase;
  channel_.send(text);
}

void Response::keep_alive() {
  if (phase_ == Phase::unsent) begin_body("application/json", Phase::padding);
  write("\n");
}

void Response::begin_stream(std::string_view content_type) { begin_body(content_type, Phase::streaming); }

void Response::write(std::string_view bytes) {
  BENTHIC_CHECK(phase_ == Phase::padding || phase_ == Phase::streaming);
  if (bytes.empty() || framing.head_only) return;
  channel_.send(framing.may_chunk ? fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes) : bytes);
}

void Response::note(std::string_view text) {
  notes_ += ' ';
  notes_ += text;
}

void Response::send_error(const HttpError& error, const ErrorFormat& format) {
  if (error.status() == 401) set_header("WWW-Authenticate", "Bearer");
  if (error.status() == 503) set_header("Retry-After", "1");
  if (phase_ == Phase::streaming) {
    send_event(format.event, format.body(error));
  } else if (phase_ != Phase::sent) {
    send_json(format.body(error), error.status());
  }
  status_ = error.status();
}

void Response::finish() {
  if (phase_ == Phase::unsent) return send(204, "", "");
  if (std::exchange(phase_, Phase::sent) == Phase::sent) return;
  if (framing.may_chunk && !framing.head_only) channel_.send("0\r\n\r\n");
}

}  // namespace benthic
