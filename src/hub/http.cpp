#include "hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <exception>

#include "base/ascii.h"
#include "base/certificates.h"
#include "base/error.h"
#include "base/system.h"
#include "hub/name.h"

namespace benthic {
namespace {

constexpr long kConnectSeconds = 30;
constexpr long kStallSeconds = 60;
constexpr long kMostRedirects = 10;
constexpr long kBufferBytes = 512 << 10;

// One request's state, for libcurl's callbacks.
struct Transfer {
  const BodySink& sink;
  HttpResponse response;
  bool satisfied = false;  // the transfer was ended on purpose
  std::exception_ptr error;
};

size_t on_header(char* data, size_t, size_t size, void* context) {
  HttpResponse& response = static_cast<Transfer*>(context)->response;
  const std::string line(data, size);
  const size_t colon = line.find(':');
  if (line.starts_with("HTTP/")) {
    // Each redirect starts afresh.
    response = {std::atoi(line.c_str() + std::min(line.find(' '), size)), {}};
  } else if (colon != std::string::npos) {
    const size_t first = line.find_first_not_of(" \t\r\n", colon + 1);
    const size_t last = line.find_last_not_of(" \t\r\n");
    if (first != std::string::npos)
      response.headers[upper_case(line.substr(0, colon))] = line.substr(first, last + 1 - first);
  }
  return size;
}

size_t on_body(char* data, size_t, size_t size, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  try {
    if (transfer.response.ok() && transfer.sink(transfer.response, std::as_bytes(std::span(data, size)))) return size;
    transfer.satisfied = true;
  } catch (...) {
    transfer.error = std::current_exception();
  }
  return 0;
}

long stall_seconds() {
  const long given = std::atol(environment("HF_HUB_DOWNLOAD_TIMEOUT").value_or("0").c_str());
  return given > 0 ? std::min(given, 86400L) : kStallSeconds;
}

}  // namespace

struct HttpClient::Connection {
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle{curl_easy_init(), curl_easy_cleanup};
  std::array<char, CURL_ERROR_SIZE> message{};

  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(handle.get(), option, value);
  }
};

std::string HttpResponse::header(std::string_view name) const {
  const auto found = headers.find(upper_case(name));
  return found == headers.end() ? "" : found->second;
}

HttpClient::HttpClient(const std::string& bearer_token) : connection_(std::make_unique<Connection>()) {
  Connection& connection = *connection_;
  if (!connection.handle) fail(ErrorKind::network, "libcurl could not start");
  if (std::ranges::any_of(bearer_token, [](unsigned char byte) { return byte <= ' ' || byte > '~'; })) {
    fail(ErrorKind::invalid_argument, "the Hugging Face token has spaces or control characters in it; check HF_TOKEN");
  }
  if (!bearer_token.empty()) {
    connection.set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    connection.set(CURLOPT_XOAUTH2_BEARER, bearer_token.c_str());
  }
  char* built_in = nullptr;
  curl_easy_getinfo(connection.handle.get(), CURLINFO_CAINFO, &built_in);
  if (const auto file = certificate_file(built_in)) connection.set(CURLOPT_CAINFO, file->c_str());
  connection.set(CURLOPT_USERAGENT, "benthic/" BENTHIC_VERSION);
  connection.set(CURLOPT_PROTOCOLS_STR, "http,https");
  connection.set(CURLOPT_FOLLOWLOCATION, 1L);
  connection.set(CURLOPT_MAXREDIRS, kMostRedirects);
  connection.set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  connection.set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  connection.set(CURLOPT_LOW_SPEED_TIME, stall_seconds());
  connection.set(CURLOPT_BUFFERSIZE, kBufferBytes);
  connection.set(CURLOPT_NOSIGNAL, 1L);
  connection.set(CURLOPT_ERRORBUFFER, connection.message.data());
  connection.set(CURLOPT_HEADERFUNCTION, on_header);
  connection.set(CURLOPT_WRITEFUNCTION, on_body);
}

HttpClient::~HttpClient() = default;

void HttpClient::set_limits(double seconds, int redirects) {
  // To libcurl, 0 is no limit.
  connection_->set(CURLOPT_TIMEOUT_MS, static_cast<long>(std::clamp(seconds * 1000, 1.0, 1e9)));
  connection_->set(CURLOPT_MAXREDIRS, static_cast<long>(redirects));
}

HttpResponse HttpClient::get(const std::string& url, uint64_t offset, const BodySink& sink) {
  Connection& connection = *connection_;
  Transfer transfer{sink};
  const std::string range = fmt::format("{}-", offset);
  connection.set(CURLOPT_URL, url.c_str());
  connection.set(CURLOPT_RANGE, offset > 0 ? range.c_str() : nullptr);
  connection.set(CURLOPT_REDIR_PROTOCOLS_STR, url.starts_with("https:") ? "https" : "http,https");
  connection.set(CURLOPT_HEADERDATA, &transfer);
  connection.set(CURLOPT_WRITEDATA, &transfer);
  const CURLcode code = curl_easy_perform(connection.handle.get());
  if (transfer.error) std::rethrow_exception(transfer.error);
  if (code != CURLE_OK && !transfer.satisfied) {
    fail(ErrorKind::network, "{}", connection.message[0] != 0 ? connection.message.data() : curl_easy_strerror(code));
  }
  return transfer.response;
}

std::string escape_url_path(std::string_view path) {
  std::string out;
  for (const char character : path) {
    const auto byte = static_cast<unsigned char>(character);
    const bool plain =
        byte < 0x80 && (std::isalnum(byte) != 0 || std::string_view("/-._~").find(character) != std::string_view::npos);
    out += plain ? std::string(1, character) : fmt::format("%{:02X}", byte);
  }
  return out;
}

}  // namespace benthic
