#include "base/certificates.h"

#include <filesystem>

#include "base/system.h"

namespace benthic {

std::optional<std::string> certificate_file(const char* built_in) {
  for (const char* name : {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (auto named = environment(name)) return named;
  }
  std::error_code ignored;
  if (built_in == nullptr || std::filesystem::exists(built_in, ignored)) return std::nullopt;
  // Where Debian, Fedora, openSUSE and Arch keep theirs.
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::filesystem::exists(path, ignored)) return path;
  }
  return std::nullopt;
}

}  // namespace benthic
