#include "formats/gguf_writer.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/thread_pool.h"
#include "formats/readers.h"

namespace benthic {
namespace {

constexpr uint32_t kVersion = 3;
constexpr int64_t kPieceValues = 1 << 17;
constexpr size_t kPiecesPerThread = 16;

class HeaderBytes {
 public:
  template <class Number>
  void add(Number number) {
    add_bytes(std::as_bytes(std::span(&number, 1)));
  }
  void add_bytes(std::span<const std::byte> more) {
    bytes_.append(reinterpret_cast<const char*>(more.data()), more.size());
  }
  void add_string(std::string_view text) {
    add<uint64_t>(text.size());
    bytes_ += text;
  }
  void add_value(const Value& value) {
    if (value.is_array()) add<uint32_t>(kGgufArrayType);
    add(static_cast<uint32_t>(value.type()));
    if (value.is_array()) add<uint64_t>(value.size());
    for (const std::string_view text : value.texts()) add_string(text);
    add_bytes(value.bytes());
  }
  std::string padded() && {
    bytes_.resize(round_up<uint64_t>(bytes_.size(), kGgufAlignment));
    return std::move(bytes_);
  }

 private:
  std::string bytes_{kGgufMagic};
};

uint64_t padded_bytes(const Tensor& tensor) { return round_up(tensor.bytes(), kGgufAlignment); }

uint64_t data_bytes(const Checkpoint& checkpoint) {
  uint64_t total = 0;
  for (const Tensor& tensor : checkpoint.tensors) total += padded_bytes(tensor);
  return total;
}

// The keys about a file's own layout are left out. The architecture goes first and the bulky tokenizer last, for
// programs that look only at the start of a file.
std::vector<std::string_view> ordered_keys(const Metadata& metadata) {
  std::vector<std::string_view> keys;
  for (const auto& [key, value] : metadata.entries()) {
    if (key != "general.alignment" && !key.starts_with("split.")) keys.push_back(key);
  }
  std::ranges::sort(keys, {}, [](std::string_view key) {
    return std::tuple(key != "general.architecture", key.starts_with("tokenizer."), key);
  });
  return keys;
}

std::string header_of(const Checkpoint& checkpoint) {
  const std::vector<std::string_view> keys = ordered_keys(checkpoint.metadata);
  HeaderBytes header;
  header.add(kVersion);
  header.add<uint64_t>(checkpoint.tensors.size());
  header.add<uint64_t>(keys.size());
  for (const std::string_view key : keys) {
    header.add_string(key);
    header.add_value(checkpoint.metadata.at(key));
  }
  uint64_t offset = 0;
  for (const Tensor& tensor : checkpoint.tensors) {
    if (tensor.shape.size() > kGgufMostDimensions) {
      fail(ErrorKind::unsupported, "tensor {} has the shape {}, but GGUF allows only four dimensions",
           excerpt(tensor.name), describe_shape(tensor.shape));
    }
    header.add_string(tensor.name);
    header.add<uint32_t>(tensor.shape.size());
    for (const int64_t size : tensor.shape) header.add(size);
    header.add(static_cast<uint32_t>(tensor.type));
    header.add(offset);
    offset += padded_bytes(tensor);
  }
  return std::move(header).padded();
}

void check_destination(const Checkpoint& checkpoint, const std::filesystem::path& path, uint64_t bytes) {
  std::error_code error;
  for (const auto& file : checkpoint.files) {
    if (std::filesystem::equivalent(file->path(), path, error)) {
      fail(ErrorKind::invalid_argument, "the output {} is the input; choose another path", path.string());
    }
  }
  // Some file systems give no answer, or zero for everything.
  const auto space = std::filesystem::space(path.has_parent_path() ? path.parent_path() : ".", error);
  if (!error && space.capacity > 0 && space.available < bytes) {
    fail(ErrorKind::io, "{} needs {} but its disk has {} free; free some space or choose another disk", path.string(),
         format_bytes(bytes), format_bytes(space.available));
  }
}

// Reads runs of rows on every thread, and writes them in order.
class DataWriter {
 public:
  DataWriter(AtomicFile& file, uint64_t total, const WriteOptions& options)
      : file_(file), total_(total), options_(options), pool_(options.threads) {}

  void add(const Tensor& tensor) {
    const uint64_t bytes = tensor.bytes();
    const uint64_t step = std::max<int64_t>(1, kPieceValues / tensor.columns()) * tensor.row_bytes();
    for (uint64_t offset = 0; offset < bytes; offset += step) {
      if (pieces_.size() >= kPiecesPerThread * pool_.size()) flush();
      pieces_.push_back({tensor.source.get(), offset, std::min(step, bytes - offset), used_});
      used_ += pieces_.back().bytes;
    }
    used_ += padded_bytes(tensor) - bytes;
  }

  void flush() {
    buffer_.assign(used_, std::byte{0});
    pool_.run(static_cast<int>(pieces_.size()), [&](int index, int /*thread*/) {
      const Piece& piece = pieces_[index];
      piece.source->read(piece.offset, std::span(buffer_).subspan(piece.place, piece.bytes));
    });
    file_.write(buffer_);
    pieces_.clear();
    used_ = 0;
    if (options_.progress) options_.progress(file_.size(), total_);
  }

 private:
  struct Piece {
    const TensorSource* source;
    uint64_t offset;  // in the tensor
    uint64_t bytes;
    uint64_t place;  // in the buffer
  };

  AtomicFile& file_;
  uint64_t total_;
  const WriteOptions& options_;
  ThreadPool pool_;
  std::vector<Piece> pieces_;
  std::vector<std::byte> buffer_;
  uint64_t used_ = 0;
};

}  // namespace

uint64_t gguf_bytes(const Checkpoint& checkpoint) { return header_of(checkpoint).size() + data_bytes(checkpoint); }

void write_gguf(const Checkpoint& checkpoint, const std::filesystem::path& path, const WriteOptions& options) {
  const std::string header = header_of(checkpoint);
  const uint64_t total = header.size() + data_bytes(checkpoint);
  check_destination(checkpoint, path, total);

  AtomicFile file(path);
  file.write(std::as_bytes(std::span(header)));
  DataWriter writer(file, total, options);
  for (const Tensor& tensor : checkpoint.tensors) writer.add(tensor);
  writer.flush();
  BENTHIC_CHECK(file.size() == total);
  file.commit();
}

}  // namespace benthic
