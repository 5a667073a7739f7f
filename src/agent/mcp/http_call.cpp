#include "agent/mcp/http_call.h"

#include <curl/curl.h>

#include <array>

#include "base/certificates.h"

namespace benthic::mcp {
namespace {

constexpr int kMostRedirects = 5;
constexpr int kLookMilliseconds = 50;

template <class Object, auto release>
using Owned = std::unique_ptr<Object, std::integral_constant<decltype(release), release>>;

// Empty if the URL cannot be parsed.
std::string part_of(const std::string& url, CURLUPart part) {
  const Owned<CURLU, &curl_url_cleanup> parsed(curl_url());
  char* text = nullptr;
  if (!parsed || curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  if (curl_url_get(parsed.get(), part, &text, CURLU_DEFAULT_PORT) != CURLUE_OK) return "";
  return Owned<char, &curl_free>(text).get();
}

std::string origin_of(const std::string& url) {
  return fmt::format("{}://{}:{}", part_of(url, CURLUPART_SCHEME), part_of(url, CURLUPART_HOST),
                     part_of(url, CURLUPART_PORT));
}

bool is_loopback(const std::string& url) {
  const std::string host = part_of(url, CURLUPART_HOST);
  return host == "localhost" || host == "127.0.0.1" || host == "[::1]";
}

}  // namespace

class HttpCall::Transfer {
 public:
  Transfer(const HttpRequest& request, Patience patience) : patience_(std::move(patience)) {
    if (!easy_ || !multi_) fail(ErrorKind::network, "cannot be reached: libcurl could not start");
    add_header("Expect:");
    // A semicolon is libcurl's way to send an empty value.
    for (const auto& [name, value] : request.headers) add_header(value.empty() ? name + ";" : name + ": " + value);
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (!request.body.empty()) set(CURLOPT_COPYPOSTFIELDS, request.body.c_str());
    char* built_in = nullptr;
    curl_easy_getinfo(easy_.get(), CURLINFO_CAINFO, &built_in);
    if (const auto file = certificate_file(built_in)) set(CURLOPT_CAINFO, file->c_str());
    if (is_loopback(request.url)) set(CURLOPT_NOPROXY, "*");
    set(CURLOPT_USERAGENT, "benthic/" BENTHIC_VERSION);
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_ERRORBUFFER, message_.data());
    set(CURLOPT_WRITEFUNCTION, keep);
    set(CURLOPT_WRITEDATA, &unread_);
    curl_multi_add_handle(multi_.get(), easy_.get());
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { curl_multi_remove_handle(multi_.get(), easy_.get()); }

  // Until some of the body is unread, or the transfer has ended.
  void wait() {
    while (unread_.empty() && !ending_) {
      if (patience_.is_over()) patience_.give_up();
      int count = 0;
      curl_multi_poll(multi_.get(), nullptr, 0, kLookMilliseconds, nullptr);
      if (curl_multi_perform(multi_.get(), &count) != CURLM_OK) ending_ = CURLE_FAILED_INIT;
      if (const CURLMsg* done = curl_multi_info_read(multi_.get(), &count)) ending_ = done->data.result;
    }
  }

  std::optional<std::string> read() {
    wait();
    if (!unread_.empty()) return std::exchange(unread_, {});
    if (ending_ != CURLE_OK) fail(ErrorKind::io, "broke off its answer: {}", problem());
    return std::nullopt;
  }

  const char* problem() const { return message_[0] != 0 ? message_.data() : curl_easy_strerror(*ending_); }

  template <class Value>
  Value fact(CURLINFO name) const {
    Value value{};
    curl_easy_getinfo(easy_.get(), name, &value);
    return value;
  }

  std::string header(const char* name) const {
    curl_header* found = nullptr;
    return curl_easy_header(easy_.get(), name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value : "";
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  void add_header(const std::string& line) {
    curl_slist* list = curl_slist_append(headers_.get(), line.c_str());
    if (list == nullptr) throw std::bad_alloc();
    if (!headers_) headers_.reset(list);
  }

  static size_t keep(char* bytes, size_t /*one*/, size_t size, void* unread) {
    try {
      static_cast<std::string*>(unread)->append(bytes, size);
      return size;
    } catch (const std::bad_alloc&) {
      return 0;
    }
  }

  Patience patience_;
  std::array<char, CURL_ERROR_SIZE> message_{};
  std::string unread_;
  std::optional<CURLcode> ending_;
  Owned<curl_slist, &curl_slist_free_all> headers_;
  Owned<CURL, &curl_easy_cleanup> easy_{curl_easy_init()};
  Owned<CURLM, &curl_multi_cleanup> multi_{curl_multi_init()};
};

HttpCall::HttpCall(HttpRequest request, const Patience& patience) {
  // Otherwise the first handle does this, which is not safe while another thread makes one.
  [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  for (int redirects = 0;; ++redirects) {
    transfer_ = std::make_unique<Transfer>(request, patience);
    transfer_->wait();
    if (status() == 0) fail(ErrorKind::network, "cannot be reached: {}", transfer_->problem());
    if ((status() != 307 && status() != 308) || redirects == kMostRedirects) return;
    while (transfer_->read()) continue;
    const char* target = transfer_->fact<char*>(CURLINFO_REDIRECT_URL);
    if (target == nullptr) return;
    if (origin_of(target) != origin_of(request.url)) {
      fail(ErrorKind::network, "redirects to {}; if you trust that, put it in the file", origin_of(target));
    }
    request.url = target;
  }
}

HttpCall::~HttpCall() = default;

int HttpCall::status() const { return static_cast<int>(transfer_->fact<long>(CURLINFO_RESPONSE_CODE)); }
std::string HttpCall::header(const char* name) const { return transfer_->header(name); }
std::optional<std::string> HttpCall::read() { return transfer_->read(); }

}  // namespace benthic::mcp
