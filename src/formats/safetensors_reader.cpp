#include <algorithm>
#include <cstring>
#include <set>

#include "base/error.h"
#include "formats/readers.h"
#include "formats/side_files.h"

namespace benthic {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kLargestHeader = 100'000'000;  // the format's own limit
constexpr uint64_t kLargestConstant = 1 << 16;    // values
constexpr std::string_view kIndexName = "model.safetensors.index.json";

constexpr std::array<std::pair<std::string_view, ValueType>, 10> kConstantTypes{{
    {"BOOL", ValueType::boolean},
    {"U8", ValueType::uint8},
    {"I8", ValueType::int8},
    {"U16", ValueType::uint16},
    {"I16", ValueType::int16},
    {"U32", ValueType::uint32},
    {"I32", ValueType::int32},
    {"U64", ValueType::uint64},
    {"I64", ValueType::int64},
    {"F64", ValueType::float64},
}};

struct Header {
  Metadata fields;  // NAME.dtype, NAME.shape and NAME.data_offsets for each tensor
  uint64_t data_start = 0;
};

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::set<std::string> names_with_extension(const fs::path& folder, std::string_view extension) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.ends_with(extension) && !name.starts_with('.')) names.insert(name);
  }
  if (error) fail(ErrorKind::io, "cannot list {}: {}; check its permissions", folder.string(), error.message());
  return names;
}

std::set<std::string> names_in_index(const fs::path& path) {
  const Metadata weight_map = read_side_json(path).under("weight_map.");
  std::set<std::string> names;
  if (weight_map.entries().empty()) fail(ErrorKind::malformed, "{} lists no tensors; fetch it again", path.string());
  for (const auto& entry : weight_map.entries()) {
    const std::string name = weight_map.text(entry.first);
    if (names.contains(name)) continue;
    // Or else one file could be read under any number of names.
    const fs::path normal = fs::path(name).lexically_normal();
    if (normal.empty() || normal.is_absolute() || *normal.begin() == "..") {
      fail(ErrorKind::malformed, "{} names \"{}\", which is not a file in its folder; fetch it again", path.string(),
           excerpt(name));
    }
    names.insert(normal.string());
  }
  return names;
}

// The order of preference is transformers'.
std::set<std::string> weight_file_names(const fs::path& folder) {
  if (is_present(folder / "model.safetensors")) return {"model.safetensors"};
  if (is_present(folder / kIndexName)) return names_in_index(folder / kIndexName);
  std::set<std::string> names = names_with_extension(folder, ".safetensors");
  if (!names.empty()) return names;

  if (const std::set<std::string> others = names_with_extension(folder, ".gguf"); !others.empty()) {
    fail(ErrorKind::invalid_argument, "{} is a folder of GGUF files; give one of them, such as {}", folder.string(),
         (folder / *others.begin()).string());
  }
  if (!names_with_extension(folder, ".bin").empty()) {
    fail(ErrorKind::unsupported, "{} has only .bin weights; use the model's safetensors or GGUF files",
         folder.string());
  }
  fail(ErrorKind::not_found, "{} has no .safetensors file; give a model's folder or a GGUF file", folder.string());
}

Header read_header(const InputFile& file) {
  const std::string origin = file.path().string();
  std::vector<std::byte> front(std::clamp<uint64_t>(file.size(), sizeof(uint64_t), 64));
  file.read(0, front);
  uint64_t length = 0;
  std::memcpy(&length, front.data(), sizeof length);
  if (length > kLargestHeader) {
    refuse_known_impostors(front, origin);
    fail(ErrorKind::malformed, "{} is not a safetensors file; fetch it again", origin);
  }
  if (length > file.size() - sizeof length) {
    fail(ErrorKind::malformed, "{} is truncated: its header goes on beyond its {} bytes; fetch it again", origin,
         file.size());
  }
  std::string json(length, '\0');
  file.read(sizeof length, std::as_writable_bytes(std::span(json)));
  return {metadata_from_json(json, "the header of " + origin), sizeof length + length};
}

// Where a tensor's `bytes` start within the data.
uint64_t checked_offset(const InputFile& file, const Header& header, const std::string& name, uint64_t bytes) {
  const std::string key = name + ".data_offsets";
  const std::vector<int64_t> range = header.fields.integers(key);
  if (range.size() != 2 || range[0] < 0 || range[1] < range[0] || static_cast<uint64_t>(range[1] - range[0]) != bytes) {
    fail(ErrorKind::malformed, "{} is damaged: tensor {} needs {} bytes but has the range {}; fetch it again",
         file.path().string(), excerpt(name), bytes, header.fields.at(key).describe());
  }
  return range[0];
}

// Weights go to `stored`. Of the other tensors, small ones become constants, and the rest are left alone.
void read_entry(const InputFile& file, const Header& header, const std::string& name, std::vector<StoredTensor>& stored,
                Metadata& constants, uint64_t& constant_bytes) {
  const std::string dtype = header.fields.text(name + ".dtype");
  std::vector<int64_t> shape = header.fields.integers(name + ".shape");
  if (std::ranges::count(shape, 0) > 0) return;
  const uint64_t count = checked_value_count(shape, name, file.path().string());

  if (const auto info = std::ranges::find(kTensorTypes, dtype, &TypeInfo::name);
      info != kTensorTypes.end() && !is_quantized(info->type)) {
    std::ranges::reverse(shape);
    // On its own line, because g++ 12 destroys a nested aggregate twice if a later initialiser throws.
    const uint64_t offset = checked_offset(file, header, name, bytes_for(info->type, count));
    stored.push_back({{name, info->type, shape}, offset});
    return;
  }
  if (dtype.starts_with('F') && dtype != "F64") {
    fail(ErrorKind::unsupported,
         "in {}, tensor {} has type {}, which benthic cannot read; use the model's BF16 or GGUF files",
         file.path().string(), excerpt(name), excerpt(dtype));
  }
  for (const auto& [known, type] : kConstantTypes) {
    if (dtype != known || count > kLargestConstant) continue;
    std::vector<std::byte> bytes(count * value_bytes(type));
    file.read(header.data_start + checked_offset(file, header, name, bytes.size()), bytes);
    if ((constant_bytes += bytes.size()) > file.size()) {
      fail(ErrorKind::malformed, "{} is damaged: tensor {} overlaps others; fetch it again", file.path().string(),
           excerpt(name));
    }
    constants.set(name, Value(type, true, bytes));
  }
}

void add_file(const fs::path& path, Checkpoint& out) {
  if (!is_present(path)) {
    fail(ErrorKind::not_found, "{} is missing: it is a part of the model; put it beside the others",
         excerpt(path.string(), 4096));
  }
  auto file = std::make_shared<const InputFile>(path);
  const Header header = read_header(*file);
  std::vector<StoredTensor> stored;
  uint64_t constant_bytes = 0;
  constexpr std::string_view kSuffix = ".dtype";
  for (const auto& [key, value] : header.fields.entries()) {
    if (!key.ends_with(kSuffix) || key.starts_with("__metadata__.")) continue;
    read_entry(*file, header, key.substr(0, key.size() - kSuffix.size()), stored, out.constants, constant_bytes);
  }
  add_stored_tensors(std::move(stored), header.data_start, file->size(), file, path.string(), out.tensors);
  out.files.push_back(std::move(file));
}

}  // namespace

Checkpoint checkpoint_from_config(std::string_view json, std::string origin) {
  Checkpoint checkpoint{Checkpoint::Format::safetensors, origin, metadata_from_json(json, origin)};
  if (!checkpoint.metadata.under("quantization_config.").entries().empty()) {
    fail(ErrorKind::unsupported,
         "{} describes weights quantised by {}, which benthic cannot read; use the model's BF16 or GGUF files", origin,
         excerpt(checkpoint.metadata.text("quantization_config.quant_method", "another program")));
  }
  return checkpoint;
}

Checkpoint open_safetensors(const fs::path& path) {
  std::error_code ignored;
  fs::path folder = path;
  if (!fs::is_directory(path, ignored)) {
    const InputFile must_exist(path);
    folder = path.has_parent_path() ? path.parent_path() : ".";
  }
  std::set<std::string> names = weight_file_names(folder);
  if (folder != path && path.extension() == ".safetensors" && !names.contains(path.filename())) {
    names = {path.filename().string()};
  }

  const fs::path config = folder / "config.json";
  if (!is_present(config)) {
    fail(ErrorKind::not_found, "{} is missing; put the model's config.json beside its weights", config.string());
  }
  Checkpoint checkpoint = checkpoint_from_config(read_side_file(config), config.string());
  checkpoint.path = folder;
  checkpoint.constants = Metadata(folder.string());
  for (const std::string& name : names) add_file(folder / name, checkpoint);
  return checkpoint;
}

}  // namespace benthic
