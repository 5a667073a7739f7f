#include <algorithm>
#include <charconv>
#include <limits>

#include "base/error.h"
#include "base/region.h"
#include "formats/gguf_header.h"
#include "formats/readers.h"

namespace benthic {
namespace {

constexpr uint64_t kFirstRead = 256 << 10;
constexpr int64_t kMostParts = 65535;

struct Part {
  std::shared_ptr<const InputFile> file;
  GgufHeader header;
};

// Reads the header instead of mapping it, so that its pages do not stay resident beside their parsed copy.
Part open_part(const std::filesystem::path& path) {
  auto file = std::make_shared<const InputFile>(path);
  if (file->size() == 0) fail(ErrorKind::malformed, "{} is empty; fetch it again", path.string());
  for (uint64_t wanted = kFirstRead;; wanted *= 4) {
    const uint64_t bytes = std::min(wanted, file->size());
    const Region front(bytes);
    file->read(0, {front.data(), bytes});
    if (auto header = parse_gguf_header({front.data(), bytes}, file->size(), path.string())) {
      return {std::move(file), std::move(*header)};
    }
  }
}

void add_part(Part part, Checkpoint& out) {
  add_stored_tensors(std::move(part.header.tensors), part.header.data_start, part.file->size(), part.file,
                     part.file->path().string(), out.tensors);
  if (out.files.empty()) out.metadata = std::move(part.header.metadata);
  out.files.push_back(std::move(part.file));
}

// Siblings are named after `path` as it was given: in a Hugging Face cache, the link's target has a hash for a name.
void add_every_part(const std::filesystem::path& path, int64_t count, Checkpoint& out) {
  const std::vector<std::string> names = split_file_names(path.filename().string());
  if (std::ssize(names) != count) {
    fail(ErrorKind::invalid_argument,
         "{} is one of {} parts, but is not named like one; name them NAME-00001-of-{:05}.gguf and so on",
         path.string(), count, count);
  }
  for (int64_t index = 0; index < count; ++index) {
    const std::filesystem::path sibling = path.parent_path() / names[index];
    std::error_code ignored;
    if (!std::filesystem::exists(sibling, ignored)) {
      fail(ErrorKind::not_found, "{} is missing: it is part {} of {} of the model; put it beside the others",
           sibling.string(), index + 1, count);
    }
    Part part = open_part(sibling);
    const Metadata& keys = part.header.metadata;
    if (keys.integer("split.no", -1) != index || keys.integer("split.count", -1) != count) {
      fail(ErrorKind::malformed, "{} is not part {} of {}, as its name says; fetch it again", sibling.string(),
           index + 1, count);
    }
    add_part(std::move(part), out);
  }
  const int64_t expected = out.metadata.integer("split.tensors.count");
  if (std::ssize(out.tensors) != expected) {
    fail(ErrorKind::malformed, "the parts of {} hold {} tensors instead of {}; fetch them all from one source",
         path.string(), out.tensors.size(), expected);
  }
}

// Zero unless the text is all digits.
int whole_number(std::string_view digits) {
  int number = 0;
  const char* end = digits.data() + digits.size();
  return std::from_chars(digits.data(), end, number).ptr == end ? std::max(number, 0) : 0;
}

}  // namespace

std::vector<std::string> split_file_names(std::string_view name) {
  constexpr std::string_view kExample = "-00001-of-00004.gguf";
  if (name.size() < kExample.size()) return {std::string(name)};
  const std::string_view stem = name.substr(0, name.size() - kExample.size());
  const auto name_of = [&](int part, int count) { return fmt::format("{}-{:05}-of-{:05}.gguf", stem, part, count); };
  const int given = whole_number(name.substr(stem.size() + 1, 5));
  const int count = whole_number(name.substr(stem.size() + 10, 5));
  if (given < 1 || given > count || name != name_of(given, count)) return {std::string(name)};

  std::vector<std::string> names;
  for (int part = 1; part <= count; ++part) names.push_back(name_of(part, count));
  return names;
}

Checkpoint open_gguf(const std::filesystem::path& path) {
  Checkpoint checkpoint{Checkpoint::Format::gguf, path};
  Part named = open_part(path);
  const Metadata& keys = named.header.metadata;
  // A file that llama-gguf-split has merged keeps the key, with the value 0.
  const int64_t count = keys.contains("split.count") ? keys.integer_between("split.count", 0, kMostParts) : 1;
  if (count > 1) {
    add_every_part(path, count, checkpoint);
  } else {
    add_part(std::move(named), checkpoint);
  }
  for (const char* key : {"split.no", "split.count", "split.tensors.count"}) checkpoint.metadata.erase(key);
  return checkpoint;
}

std::optional<Checkpoint> checkpoint_from_gguf_header(std::span<const std::byte> front, std::string origin,
                                                      std::optional<uint64_t> file_bytes) {
  const uint64_t limit = file_bytes.value_or(std::numeric_limits<int64_t>::max());
  std::optional<GgufHeader> header = parse_gguf_header(front, limit, origin);
  if (!header) return std::nullopt;
  Checkpoint checkpoint{Checkpoint::Format::gguf, origin, std::move(header->metadata)};
  add_stored_tensors(std::move(header->tensors), header->data_start, limit, nullptr, origin, checkpoint.tensors);
  return checkpoint;
}

}  // namespace benthic
