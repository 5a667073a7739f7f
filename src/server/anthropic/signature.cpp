#include "server/anthropic/signature.h"

#include <openssl/evp.h>

#include <vector>

#include "base/hash.h"
#include "images/image_text.h"
#include "text/utf8.h"

namespace benthic::anthropic {
namespace {

// Clients store signatures with their conversations, so another encoding needs another prefix.
constexpr std::string_view kCarrierPrefix = "benthic1";

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

}  // namespace

std::string short_signature(std::string_view reasoning) { return Hasher().add_text(reasoning).finish().hex(); }

std::string carrying_signature(std::string_view reasoning) {
  return std::string(kCarrierPrefix) + to_base64(reasoning);
}

std::string carried_reasoning(std::string_view signature) {
  if (!signature.starts_with(kCarrierPrefix)) return "";
  const std::string_view base64 = signature.substr(kCarrierPrefix.size());
  std::vector<unsigned char> bytes(base64.size() + 1);
  const int padded = EVP_DecodeBlock(bytes.data(), bytes_of(base64), static_cast<int>(base64.size()));
  const int length = padded - (base64.ends_with("=") ? 1 : 0) - (base64.ends_with("==") ? 1 : 0);
  if (length <= 0) return "";
  return repair_utf8(std::string(bytes.begin(), bytes.begin() + length));
}

}  // namespace benthic::anthropic
