#include "formats/gguf_header.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "base/numbers.h"

namespace benthic {
namespace {

// Published headers stay under 20 MiB. A damaged length must not make us read a whole model into memory.
constexpr uint64_t kLargestHeader = 256 << 20;
constexpr uint64_t kMostEntries = 1 << 20;

struct FrontEnded {};

std::string unsupported_type_name(uint32_t id) {
  constexpr std::array<std::pair<uint32_t, std::string_view>, 16> kNames{{{9, "Q8_1"},
                                                                          {15, "Q8_K"},
                                                                          {24, "I8"},
                                                                          {25, "I16"},
                                                                          {26, "I32"},
                                                                          {27, "I64"},
                                                                          {28, "F64"},
                                                                          {31, "Q4_0_4_4"},
                                                                          {32, "Q4_0_4_8"},
                                                                          {33, "Q4_0_8_8"},
                                                                          {34, "TQ1_0"},
                                                                          {35, "TQ2_0"},
                                                                          {36, "IQ4_NL_4_4"},
                                                                          {40, "NVFP4"},
                                                                          {41, "Q1_0"},
                                                                          {42, "Q2_0"}}};
  for (const auto& [known, name] : kNames) {
    if (known == id) return std::string(name);
  }
  return fmt::format("number {}", id);
}

class Parser {
 public:
  Parser(std::span<const std::byte> front, uint64_t file_bytes, const std::string& origin)
      : front_(front), file_bytes_(file_bytes), origin_(origin) {}

  GgufHeader parse() {
    check_magic_and_version();
    const uint64_t tensor_count = read_entry_count("tensors");
    const uint64_t key_count = read_entry_count("keys");

    GgufHeader header{Metadata(origin_)};
    for (uint64_t index = 0; index < key_count; ++index) {
      const std::string_view key = read_string();
      if (header.metadata.contains(key)) fail_as_damaged(fmt::format("the key {} appears twice", excerpt(key)));
      header.metadata.set(key, read_value(key));
    }
    const uint64_t alignment = alignment_of(header.metadata);
    for (uint64_t index = 0; index < tensor_count; ++index) header.tensors.push_back(read_tensor(alignment));
    header.data_start = round_up(position_, alignment);
    return header;
  }

 private:
  [[noreturn]] void fail_as_damaged(std::string_view cause) const {
    fail(ErrorKind::malformed, "{} is damaged: {}; fetch it again", origin_, cause);
  }

  // Every size passes through here before anything is allocated for it.
  std::span<const std::byte> take(uint64_t count, uint64_t bytes_each = 1) {
    if (count > kLargestHeader || position_ + count * bytes_each > kLargestHeader) {
      fail_as_damaged(fmt::format("the length {} before byte {} is too large for a header", count, position_));
    }
    const uint64_t start = position_;
    position_ += count * bytes_each;
    if (position_ > file_bytes_) {
      fail(ErrorKind::malformed, "{} is truncated: its header goes on beyond its {} bytes; fetch it again", origin_,
           file_bytes_);
    }
    if (position_ > front_.size()) throw FrontEnded();
    return front_.subspan(start, position_ - start);
  }

  template <class Number>
  Number read() {
    Number number;
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
    return number;
  }

  std::string_view read_text(uint64_t length) { return {reinterpret_cast<const char*>(take(length).data()), length}; }
  std::string_view read_string() { return read_text(read<uint64_t>()); }

  void check_magic_and_version() {
    if (read_text(kGgufMagic.size()) != kGgufMagic) {
      refuse_known_impostors(front_, origin_);
      fail(ErrorKind::malformed, "{} is not a GGUF file; give one, or a folder of safetensors files", origin_);
    }
    const auto version = read<uint32_t>();
    if (version != 0 && version % (1 << 24) == 0) {
      fail(ErrorKind::unsupported, "{} is a big-endian GGUF file; use a little-endian one", origin_);
    }
    if (version != 2 && version != 3) {
      fail(ErrorKind::unsupported, "{} has GGUF version {}; use a file of version 2 or 3", origin_, version);
    }
  }

  uint64_t read_entry_count(std::string_view what) {
    const auto count = read<uint64_t>();
    if (count > kMostEntries) fail_as_damaged(fmt::format("it claims {} {}", count, what));
    return count;
  }

  // The first pass proves the sizes, so that the second allocates once.
  StringList read_strings(uint64_t count) {
    const uint64_t start = position_;
    take(count, sizeof(uint64_t));
    position_ = start;
    uint64_t characters = 0;
    for (uint64_t index = 0; index < count; ++index) characters += read_string().size();

    position_ = start;
    StringList strings;
    strings.reserve(count, characters);
    for (uint64_t index = 0; index < count; ++index) strings.push_back(read_string());
    return strings;
  }

  Value read_value(std::string_view key) {
    auto id = read<uint32_t>();
    const bool is_array = id == kGgufArrayType;
    if (is_array) id = read<uint32_t>();
    if (id == kGgufArrayType) {
      fail(ErrorKind::unsupported, "in {}, {} is an array of arrays, which benthic cannot read; remove that key",
           origin_, excerpt(key));
    }
    if (id > static_cast<uint32_t>(ValueType::float64)) {
      fail_as_damaged(fmt::format("the key {} has the unknown type {}", excerpt(key), id));
    }
    const auto type = static_cast<ValueType>(id);
    const uint64_t count = is_array ? read<uint64_t>() : 1;
    if (type != ValueType::string) return {type, is_array, take(count, value_bytes(type))};
    return is_array ? Value(read_strings(count)) : Value(read_string());
  }

  uint64_t alignment_of(const Metadata& metadata) const {
    const Value* value = metadata.find("general.alignment");
    if (value == nullptr) return kGgufAlignment;
    const uint64_t alignment = value->type() == ValueType::uint32 && !value->is_array() ? value->integer().value() : 0;
    if (!std::has_single_bit(alignment)) {
      fail_as_damaged(fmt::format("general.alignment is the {} {}, not a uint32 that is a power of two",
                                  value->type_name(), value->describe()));
    }
    return alignment;
  }

  TensorType read_tensor_type(std::string_view name) {
    const auto id = read<uint32_t>();
    for (const TypeInfo& info : kTensorTypes) {
      if (static_cast<uint32_t>(info.type) == id) return info.type;
    }
    fail(ErrorKind::unsupported,
         "in {}, tensor {} has type {}, which benthic cannot read; use another quantisation, such as Q4_K_M or Q8_0",
         origin_, excerpt(name), unsupported_type_name(id));
  }

  StoredTensor read_tensor(uint64_t alignment) {
    Tensor tensor{std::string(read_string())};
    const auto dimensions = read<uint32_t>();
    if (dimensions > kGgufMostDimensions) {
      fail_as_damaged(fmt::format("tensor {} has {} dimensions", excerpt(tensor.name), dimensions));
    }
    for (uint32_t axis = 0; axis < dimensions; ++axis) tensor.shape.push_back(read<int64_t>());
    checked_value_count(tensor.shape, tensor.name, origin_);

    tensor.type = read_tensor_type(tensor.name);
    const TypeInfo& info = type_info(tensor.type);
    if (tensor.columns() % info.block_values != 0) {
      fail_as_damaged(fmt::format("tensor {} has rows of {} values, but {} comes in blocks of {}", excerpt(tensor.name),
                                  tensor.columns(), info.name, info.block_values));
    }
    const auto offset = read<uint64_t>();
    if (offset % alignment != 0) {
      fail_as_damaged(fmt::format("tensor {} has the offset {}, which is not a multiple of {}", excerpt(tensor.name),
                                  offset, alignment));
    }
    return {std::move(tensor), offset};
  }

  std::span<const std::byte> front_;
  uint64_t file_bytes_;
  const std::string& origin_;
  uint64_t position_ = 0;
};

}  // namespace

std::optional<GgufHeader> parse_gguf_header(std::span<const std::byte> front, uint64_t file_bytes,
                                            const std::string& origin) {
  try {
    return Parser(front, file_bytes, origin).parse();
  } catch (const FrontEnded&) {
    return std::nullopt;
  }
}

}  // namespace benthic
