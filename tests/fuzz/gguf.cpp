// The header of a GGUF file.

#include "fuzz/support/model_trial.h"
#include "models/registry.h"
#include "text/utf8.h"

namespace benthic::fuzz {

void try_input(std::string_view input) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(input));
  std::optional<Checkpoint> header;
  if (!succeeds([&] { header = checkpoint_from_gguf_header(bytes, "the header"); }) || !header) return;
  for (const auto& [key, value] : header->metadata.entries()) {
    require(is_valid_utf8(value.describe()), "a value is described in UTF-8");
  }
  const uint64_t seed = seed_of(input);
  require(succeeds([&] { checkpoint_from_gguf_header(bytes.first(seed % bytes.size()), "a part"); }),
          "the start of a sound header is not refused");
  if (succeeds([&] { check_supported(*header); })) {
    try_model(write_with_weights("model.gguf", std::string(input), seed), seed / 2);
  }
}

}  // namespace benthic::fuzz
