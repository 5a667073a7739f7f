#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

#include "formats/checkpoint.h"

namespace benthic {

struct WriteOptions {
  int threads = 0;  // that read the tensors, and so compute the lazy ones; zero means every core
  // Called on the caller's thread with bytes of the file. It may throw, to cancel.
  std::function<void(uint64_t written, uint64_t total)> progress;
};

// The size of the file that write_gguf() makes.
uint64_t gguf_bytes(const Checkpoint& checkpoint);

// Streams the metadata and tensors into one GGUF file, which appears only when it is whole. Before any work, it refuses
// a path that is one of the checkpoint's own files, and a disk without the room.
void write_gguf(const Checkpoint& checkpoint, const std::filesystem::path& path, const WriteOptions& options = {});

}  // namespace benthic
