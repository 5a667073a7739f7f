#include "hub/client.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "formats/value.h"
#include "hub/name.h"

namespace benthic {
namespace {

constexpr int kMostFailures = 4;
constexpr std::chrono::milliseconds kFirstPause(100);
constexpr size_t kLargestText = 64 << 20;
constexpr uint64_t kLargestFile = uint64_t{1} << 50;
constexpr int kMostPages = 1000;
// The hub counts requests in windows of five minutes.
constexpr int kLongestWaitSeconds = 310;

// A failure that may pass, after the time that the server asks for.
class Busy : public Error {
 public:
  Busy(const std::string& message, int wait) : Error(ErrorKind::network, message), seconds(wait) {}
  int seconds;
};

int whole_number_in(std::string_view text) {
  int number = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  return problem == std::errc() ? std::max(number, 0) : 0;
}

// From a header such as `RateLimit: "api";r=0;t=55`, or else from Retry-After.
int seconds_to_wait(const HttpResponse& response) {
  std::string limit = response.header("RateLimit");
  std::erase(limit, ' ');
  constexpr std::string_view kSpent = ";r=0;t=";
  const size_t spent = limit.find(kSpent);
  if (response.status == 429 && spent != std::string::npos) return whole_number_in(limit.substr(spent + kSpent.size()));
  return whole_number_in(response.header("Retry-After"));
}

// The hub's own words, to follow the status.
std::string reason_in(const HttpResponse& response) {
  const std::string message = response.header("X-Error-Message");
  return message.empty() ? "" : fmt::format(" ({})", excerpt(message, 200));
}

void append_text(std::string& text, std::span<const std::byte> bytes, const std::string& what) {
  if (text.size() + bytes.size() > kLargestText) fail(ErrorKind::malformed, "{} is far too large for its kind", what);
  text.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

// The query of the next page in a Link header, or nothing. Its host is not used, so the token stays with the endpoint.
std::string next_page_query(const std::string& link) {
  const size_t relation = link.find("rel=\"next\"");
  if (relation == std::string::npos) return "";
  const size_t end = link.rfind('>', relation);
  const size_t start = link.find('?', link.rfind('<', relation));
  return end != std::string::npos && start < end ? link.substr(start, end - start) : "";
}

RemoteFile parse_file(const nlohmann::json& entry) {
  const bool large = entry.contains("lfs") && !entry["lfs"].is_null();
  const nlohmann::json& contents = large ? entry["lfs"] : entry;
  RemoteFile file{entry.at("path"), contents.at("size"), contents.value("oid", "")};
  if (!is_hex(file.hash, large ? 64 : 40)) file.hash.clear();
  return file;
}

// Where in the file a response's body starts.
uint64_t body_offset(const HttpResponse& response, uint64_t asked) {
  if (response.status == 200) return 0;
  if (!response.header("Content-Range").starts_with(fmt::format("bytes {}-", asked))) {
    fail(ErrorKind::network, "the server sent another part of the file than was asked for");
  }
  return asked;
}

}  // namespace

RemoteRepository::RemoteRepository(const HubSettings& settings, std::string repository)
    : endpoint_(settings.endpoint),
      has_token_(!settings.token.empty()),
      http_(settings.token),
      repository_(std::move(repository)) {
  try {
    fetch_commit();
    fetch_files();
  } catch (const nlohmann::json::exception&) {
    fail(ErrorKind::network, "{} did not describe {} as a Hugging Face hub does; check HF_ENDPOINT and any proxy",
         endpoint_, repository_);
  }
}

void RemoteRepository::fetch_commit() {
  HttpResponse response;
  const std::string url = fmt::format("{}/api/models/{}/revision/main", endpoint_, repository_);
  commit_ = nlohmann::json::parse(fetch_text(url, response)).at("sha");
  if (!is_hex(commit_, 40)) {
    fail(ErrorKind::network, "{} gave no valid commit for {}; check HF_ENDPOINT", endpoint_, repository_);
  }
}

void RemoteRepository::fetch_files() {
  std::string query = "?recursive=true";
  for (int page = 0; !query.empty(); ++page) {
    if (page == kMostPages) fail(ErrorKind::unsupported, "{} has too many files to be a model", repository_);
    HttpResponse response;
    const std::string url = fmt::format("{}/api/models/{}/tree/{}{}", endpoint_, repository_, commit_, query);
    for (const nlohmann::json& entry : nlohmann::json::parse(fetch_text(url, response))) {
      if (entry.at("type") != "file") continue;
      const RemoteFile file = parse_file(entry);
      if (is_safe_file_name(file.name) && file.size < kLargestFile) files_[file.name] = file;
    }
    query = next_page_query(response.header("Link"));
  }
}

std::string RemoteRepository::fetch_text(const std::string& url, HttpResponse& response) {
  std::string text;
  persist(fmt::format("look up {}", repository_), 0, [&] {
    text.clear();
    response = http_.get(url, 0, [&](const HttpResponse&, std::span<const std::byte> bytes) {
      append_text(text, bytes, url);
      return true;
    });
    check_status(response, nullptr);
  });
  return text;
}

void RemoteRepository::stream(const RemoteFile& file, uint64_t offset, const Sink& sink) {
  const std::string url =
      fmt::format("{}/{}/resolve/{}/{}", endpoint_, repository_, commit_, escape_url_path(file.name));
  uint64_t furthest = offset;
  persist(fmt::format("download {} of {}", file.name, repository_), furthest, [&] {
    if (offset == file.size) return;
    bool started = false;
    bool wanted = true;
    const auto receive = [&](const HttpResponse& response, std::span<const std::byte> bytes) {
      if (!std::exchange(started, true)) offset = body_offset(response, offset);
      if (bytes.size() > file.size - offset) {
        fail(ErrorKind::malformed,
             "{} sent more than the {} bytes that it lists for {}; check HF_ENDPOINT and any proxy", endpoint_,
             file.size, file.name);
      }
      wanted = sink(offset, bytes);
      offset += bytes.size();
      furthest = std::max(furthest, offset);
      return wanted;
    };
    check_status(http_.get(url, offset, receive), &file);
    if (wanted && offset < file.size) fail(ErrorKind::network, "it ended after {} of {} bytes", offset, file.size);
  });
}

std::string RemoteRepository::read(const RemoteFile& file) {
  std::string text;
  stream(file, 0, [&](uint64_t offset, std::span<const std::byte> bytes) {
    text.resize(offset);
    append_text(text, bytes, file.name);
    return true;
  });
  return text;
}

void RemoteRepository::check_status(const HttpResponse& response, const RemoteFile* file) const {
  if (response.ok()) return;
  const bool denied = response.status == 401 || response.status == 403;
  const char* token_advice = has_token_ ? "check that HF_TOKEN is valid and may read it" : "set HF_TOKEN";
  const std::string code = response.header("X-Error-Code");
  if (code == "EgressLimitReached") {
    fail(ErrorKind::unsupported, "{} has reached its limit on downloads{}; try again later", endpoint_,
         reason_in(response));
  }
  if (response.header("X-Error-Message") == "Access to this resource is disabled.") {
    fail(ErrorKind::not_found, "{} has been disabled on {}; choose another repository", repository_, endpoint_);
  }
  if (code == "RevisionNotFound") {
    fail(ErrorKind::not_found,
         "{} has no main branch on {}; download another one with `hf download --revision`, and give its folder",
         repository_, endpoint_);
  }
  if (code == "GatedRepo" || (denied && file != nullptr)) {
    fail(ErrorKind::not_found, "{} is gated (HTTP {}); accept its terms at {}/{} and {}", repository_, response.status,
         endpoint_, repository_, token_advice);
  }
  if (file == nullptr && (denied || response.status == 404)) {
    fail(ErrorKind::not_found,
         "{} is neither a path here nor a repository on {}; check the spelling or, if it is private, {}", repository_,
         endpoint_, token_advice);
  }
  if (response.status == 404) {
    fail(ErrorKind::not_found, "{} lists {} in {} but does not serve it; try again later", endpoint_, file->name,
         repository_);
  }
  if (response.status / 100 == 4 && response.status != 408 && response.status != 429) {
    fail(ErrorKind::unsupported, "{} refuses {} with HTTP {}{}", endpoint_, repository_, response.status,
         reason_in(response));
  }
  throw Busy(fmt::format("the server answered HTTP {}{}", response.status,
                         response.status == 429 ? " (too many requests)" : reason_in(response)),
             seconds_to_wait(response));
}

void RemoteRepository::persist(const std::string& what, const uint64_t& position,
                               const std::function<void()>& attempt) const {
  for (int failures = 0;;) {
    const uint64_t before = position;
    int wait = 0;
    try {
      return attempt();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::network) throw;
      failures = position == before ? failures + 1 : 0;
      if (const auto* busy = dynamic_cast<const Busy*>(&error)) wait = busy->seconds;
      if (wait > kLongestWaitSeconds) {
        fail(ErrorKind::network, "cannot {} on {}: {}; it asks for a wait of {} s", what, endpoint_, error.what(),
             wait);
      }
      if (failures == kMostFailures) {
        fail(ErrorKind::network, "cannot {} on {}: {}; check the connection and run the command again{}", what,
             endpoint_, error.what(), position > 0 ? " to resume" : "");
      }
    }
    if (wait > 0) notice("{} is busy, and asks for a wait of {} s", endpoint_, wait);
    std::this_thread::sleep_for(std::chrono::seconds(wait) + kFirstPause * failures * failures);
  }
}

}  // namespace benthic
