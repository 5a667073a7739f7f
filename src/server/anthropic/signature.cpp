#include "server/anthropic/signature.h"

#include "base/error.h"
#include "base/hash.h"
#include "images/image_text.h"
#include "text/utf8.h"

namespace benthic::anthropic {
namespace {

// Clients store signatures with their conversations, so another encoding needs another prefix.
constexpr std::string_view kCarrierPrefix = "benthic1";

}  // namespace

std::string short_signature(std::string_view reasoning) { return Hasher().add_text(reasoning).finish().hex(); }

std::string carrying_signature(std::string_view reasoning) {
  return std::string(kCarrierPrefix) + to_base64(reasoning);
}

std::string carried_reasoning(std::string_view signature) {
  if (!signature.starts_with(kCarrierPrefix)) return "";
  const std::string_view base64 = signature.substr(kCarrierPrefix.size());
  try {
    // Any spelling but our own means that the signature was cut or changed.
    const std::string reasoning = from_base64(base64, "the signature");
    return to_base64(reasoning) == base64 ? repair_utf8(reasoning) : "";
  } catch (const Error&) {
    return "";
  }
}

}  // namespace benthic::anthropic
