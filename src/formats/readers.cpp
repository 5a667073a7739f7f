#include "formats/readers.h"

#include <algorithm>

#include "base/error.h"

namespace benthic {
namespace {

// Leaves room to multiply by a type's size and to add offsets.
constexpr uint64_t kMostValues = uint64_t{1} << 48;

class FileSource final : public TensorSource {
 public:
  FileSource(std::shared_ptr<const InputFile> file, uint64_t start, const Tensor& tensor)
      : file_(std::move(file)),
        start_(start),
        bytes_(tensor.bytes()),
        is_aligned_(start % (tensor.type == TensorType::f32 ? 4 : 2) == 0) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    BENTHIC_CHECK(offset <= bytes_ && out.size() <= bytes_ - offset);
    file_->read(start_ + offset, out);
  }
  void will_read(uint64_t offset, uint64_t bytes) const override { file_->will_read(start_ + offset, bytes); }
  std::span<const std::byte> mapped() const override {
    return is_aligned_ ? file_->mapped().subspan(start_, bytes_) : std::span<const std::byte>();
  }

 private:
  std::shared_ptr<const InputFile> file_;
  uint64_t start_;
  uint64_t bytes_;
  bool is_aligned_;  // floats at odd addresses cannot be used in place
};

class AbsentSource final : public TensorSource {
 public:
  explicit AbsentSource(std::string_view origin) : origin_(origin) {}
  void read(uint64_t /*offset*/, std::span<std::byte> /*out*/) const override {
    fail(ErrorKind::not_found, "only the header of {} is here; download the rest first", origin_);
  }

 private:
  std::string origin_;
};

void check_placement(const std::vector<StoredTensor>& stored, uint64_t data_start, uint64_t file_bytes,
                     std::string_view origin) {
  std::vector<const StoredTensor*> by_offset;
  for (const StoredTensor& entry : stored) by_offset.push_back(&entry);
  std::ranges::sort(by_offset, {}, [](const StoredTensor* entry) { return std::pair(entry->offset, entry); });

  const uint64_t room = file_bytes - std::min(file_bytes, data_start);
  const StoredTensor* previous = nullptr;
  for (const StoredTensor* entry : by_offset) {
    if (entry->offset > room || entry->tensor.bytes() > room - entry->offset) {
      fail(ErrorKind::malformed, "{} is truncated: tensor {} lies beyond its {} bytes; fetch it again", origin,
           excerpt(entry->tensor.name), file_bytes);
    }
    if (previous != nullptr && entry->offset < previous->offset + previous->tensor.bytes()) {
      fail(ErrorKind::malformed, "{} is damaged: tensors {} and {} overlap; fetch it again", origin,
           excerpt(previous->tensor.name), excerpt(entry->tensor.name));
    }
    previous = entry;
  }
}

}  // namespace

uint64_t checked_value_count(std::span<const int64_t> shape, std::string_view name, std::string_view origin) {
  uint64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 1 || static_cast<uint64_t>(size) > kMostValues / count) {
      fail(ErrorKind::malformed, "{} is damaged: tensor {} has the impossible shape {}; fetch it again", origin,
           excerpt(name), excerpt(describe_shape(shape)));
    }
    count *= size;
  }
  return count;
}

void add_stored_tensors(std::vector<StoredTensor> stored, uint64_t data_start, uint64_t file_bytes,
                        const std::shared_ptr<const InputFile>& file, std::string_view origin, TensorList& out) {
  check_placement(stored, data_start, file_bytes, origin);
  const std::shared_ptr<const TensorSource> absent = std::make_shared<AbsentSource>(origin);
  for (auto& [tensor, offset] : stored) {
    tensor.source = file ? std::make_shared<FileSource>(file, data_start + offset, tensor) : absent;
    if (!out.add(tensor)) {
      fail(ErrorKind::malformed, "{} holds a second tensor named {}; fetch the model again", origin,
           excerpt(tensor.name));
    }
  }
}

void refuse_known_impostors(std::span<const std::byte> front, std::string_view origin) {
  struct Impostor {
    std::string_view start;
    std::string_view description;
  };
  constexpr std::string_view kWebPage = "a web page, not a model; download the file itself, not the page about it";
  constexpr std::string_view kOldFormat = "in a format that GGUF replaced; use a GGUF file of the model";
  constexpr std::array<Impostor, 8> kImpostors{{
      {"version https://git-lfs", "a Git LFS pointer, not the model; run git lfs pull"},
      {"<!DOCTYPE", kWebPage},
      {"<!doctype", kWebPage},
      {"<html", kWebPage},
      {"PK\3\4", "a zip archive or a PyTorch file; use the model's safetensors or GGUF files"},
      {"tjgg", kOldFormat},
      {"fmgg", kOldFormat},
      {"lmgg", kOldFormat},
  }};
  const std::string_view text(reinterpret_cast<const char*>(front.data()), front.size());
  for (const Impostor& impostor : kImpostors) {
    if (text.starts_with(impostor.start)) fail(ErrorKind::malformed, "{} is {}", origin, impostor.description);
  }
}

}  // namespace benthic
