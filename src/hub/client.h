#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "hub/http.h"
#include "hub/settings.h"

namespace benthic {

struct RemoteFile {
  std::string name;
  uint64_t size = 0;
  // SHA-256 for a large file, git's SHA-1 for a small one. Empty if the hub gave neither, as it does for gated files.
  std::string hash;
};

// The main branch of one repository on the hub. Failures that may pass are tried again before they are thrown.
class RemoteRepository {
 public:
  // Takes the part of a file that starts at `offset`, and returns whether it wants more.
  using Sink = std::function<bool(uint64_t offset, std::span<const std::byte> bytes)>;

  // Fetches the list of files. Those with unsafe names are left out.
  RemoteRepository(const HubSettings& settings, std::string repository);

  const std::string& name() const { return repository_; }
  const std::string& commit() const { return commit_; }
  const std::map<std::string, RemoteFile>& files() const { return files_; }

  // Sends a file from `offset` on, in order, going on after a broken connection. A server that cannot resume makes
  // the offsets start again from 0.
  void stream(const RemoteFile& file, uint64_t offset, const Sink& sink);
  // For small files.
  std::string read(const RemoteFile& file);

 private:
  void fetch_commit();
  void fetch_files();
  std::string fetch_text(const std::string& url, HttpResponse& response);
  void check_status(const HttpResponse& response, const RemoteFile* file) const;
  // Calls `attempt` until it returns. Attempts that change `position` do not count as failures.
  void persist(const std::string& what, const uint64_t& position, const std::function<void()>& attempt) const;

  std::string endpoint_;
  bool has_token_;
  HttpClient http_;
  std::string repository_;
  std::string commit_;
  std::map<std::string, RemoteFile> files_;
};

}  // namespace benthic
