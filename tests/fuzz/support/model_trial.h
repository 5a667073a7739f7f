#pragma once

#include <random>
#include <string>

#include "chat/chat_format.h"
#include "fuzz/support/target.h"
#include "package/runtime.h"

namespace benthic::fuzz {

// Inputs hold only a file's header. These bytes follow it: zeros, or noise, which has every kind of float in it.
inline std::filesystem::path write_with_weights(const std::filesystem::path& name, std::string header, uint64_t seed) {
  constexpr size_t kWeightBytes = 1 << 20;
  static const std::string noise = [] {
    std::string bytes(kWeightBytes, '\0');
    std::minstd_rand random;
    for (char& byte : bytes) byte = static_cast<char>(random());
    return bytes;
  }();
  const size_t size = header.size() + kWeightBytes;
  return write_scratch_file(name, seed % 2 == 0 ? header : header.append(noise), size);
}

// As far as the files allow: opens them, plans, loads, and computes a token.
inline void try_model(const std::filesystem::path& path, uint64_t seed) {
  succeeds([&] {
    const Package package = open_package(path);
    succeeds([&] { ChatFormat(package.tokenizer, package.chat_template, {}).render({{{Role::user, "Hi"}}}); });
    Runtime runtime(package, {.threads = 1,
                              .kv_type = seed % 3 == 0 ? KvType::q8_0 : KvType::f16,
                              .placement = seed % 5 == 0 ? Placement::packed : Placement::mapped,
                              .memory_limit = kWorkingBytes + (64 << 20),
                              .engine = {.context = kPageTokens}});
    runtime.engine().generate({.prompt = {0}, .sampling = package.sampling, .max_tokens = 1});
  });
}

}  // namespace benthic::fuzz
