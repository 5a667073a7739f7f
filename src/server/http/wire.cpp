#include "server/http/wire.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <limits>

#include "base/ascii.h"
#include "server/http/http_error.h"
#include "text/percent_encoding.h"

namespace benthic {
namespace {

namespace http = boost::beast::http;
using Problem = boost::beast::error_code;
using Text = boost::beast::string_view;

[[noreturn]] void refuse_large_head() {
  throw HttpError(431, fmt::format("the request's headers are over {} KiB", kLargestHead >> 10));
}

int count_headers(const HttpRequest& request, std::string_view name) {
  return static_cast<int>(
      std::ranges::count(request.headers, name, [](const auto& header) -> std::string_view { return header.first; }));
}

}  // namespace

class RequestParser::Implementation : public http::basic_parser<true> {
 public:
  explicit Implementation(HttpRequest& request) : request_(request) {
    header_limit(kLargestHead);
    // The connection has the limit, so that it can refuse in the route's own words.
    body_limit(std::numeric_limits<uint64_t>::max());
  }

  size_t feed(std::string_view bytes) {
    const bool had_head = is_header_done();
    size_t used = 0;
    Problem problem;
    while (!problem && used < bytes.size() && !is_done() && is_header_done() == had_head) {
      used += put(boost::asio::const_buffer(bytes.data() + used, bytes.size() - used), problem);
    }
    if (!had_head) head_bytes_ += used;
    if (problem == http::error::header_limit || head_bytes_ > kLargestHead) refuse_large_head();
    if (problem && problem != http::error::need_more) {
      throw HttpError(400, fmt::format("the request is not valid HTTP/1.1: {}", problem.message()));
    }
    // A chunk's extensions, or trailers, that never end.
    if (problem && bytes.size() - used > kLargestHead) refuse_large_head();
    if (!had_head && is_header_done()) check_head();
    return used;
  }

  bool is_http_1_0() const { return version_ == 10; }

 private:
  // A proxy in front could read any of these differently.
  void check_head() const {
    const int hosts = count_headers(request_, "host");
    if (hosts > 1 || (hosts == 0 && !is_http_1_0())) throw HttpError(400, "the request must have one Host header");
    const std::optional<std::string_view> coding = request_.header("transfer-encoding");
    if (coding && (lower_case(*coding) != "chunked" || count_headers(request_, "transfer-encoding") > 1)) {
      throw HttpError(400, "the only Transfer-Encoding that this server reads is chunked");
    }
  }

  void on_request_impl(http::verb, Text method, Text whole_target, int version, Problem&) override {
    version_ = version;
    request_.method = method;
    std::string_view target = whole_target;
    if (const size_t mark = target.find('?'); mark != std::string_view::npos) {
      request_.query = target.substr(mark + 1);
      target = target.substr(0, mark);
    }
    constexpr std::string_view kScheme = "http://";
    if (target.starts_with(kScheme)) target.remove_prefix(std::min(target.size(), target.find('/', kScheme.size())));
    // A base address that ends in a slash often gives two.
    while (target.starts_with("//")) target.remove_prefix(1);
    request_.path = percent_decoded(target);
  }

  void on_field_impl(http::field, Text name, Text value, Problem&) override {
    if (!in_body_) request_.headers.emplace_back(lower_case(name), value);
  }

  void on_header_impl(Problem&) override { in_body_ = true; }

  size_t on_body_impl(Text body, Problem&) override {
    request_.body.append(body.data(), body.size());
    return body.size();
  }

  size_t on_chunk_body_impl(uint64_t, Text body, Problem& problem) override { return on_body_impl(body, problem); }

  void on_response_impl(int, Text, int, Problem&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, Problem&) override {}
  void on_chunk_header_impl(uint64_t, Text, Problem&) override {}
  void on_finish_impl(Problem&) override {}

  HttpRequest& request_;
  int version_ = 11;
  size_t head_bytes_ = 0;
  bool in_body_ = false;
};

RequestParser::RequestParser(HttpRequest& request) : implementation_(std::make_unique<Implementation>(request)) {}
RequestParser::~RequestParser() = default;

size_t RequestParser::feed(std::string_view bytes) { return implementation_->feed(bytes); }
bool RequestParser::has_head() const { return implementation_->is_header_done(); }
bool RequestParser::is_done() const { return implementation_->is_done(); }
bool RequestParser::keeps_connection() const { return implementation_->keep_alive() && !is_http_1_0(); }
bool RequestParser::is_http_1_0() const { return implementation_->is_http_1_0(); }

std::optional<uint64_t> RequestParser::content_length() const {
  const boost::optional<uint64_t> length = implementation_->content_length();
  return length ? std::optional(*length) : std::nullopt;
}

std::string_view reason_phrase(int status) { return http::obsolete_reason(http::int_to_status(status)); }

}  // namespace benthic
