// What the compiled shaders may and may not contain, read from their SPIR-V.

#include "compute/vulkan/shaders.h"

#include <gmock/gmock.h>

#include <map>
#include <set>

#include "base/file.h"
#include "support/backends.h"
#include "support/errors.h"

namespace benthic {
namespace {

// Numbers from the SPIR-V specification.
constexpr uint32_t kOpCapability = 17, kOpTypeBool = 20, kOpTypeInt = 21, kOpTypeFloat = 22, kOpTypeVector = 23;
constexpr uint32_t kOpTypeArray = 28, kOpTypeStruct = 30, kOpTypePointer = 32, kOpConstant = 43, kOpVariable = 59;
constexpr uint32_t kOpExtInst = 12, kFma = 50, kOpDecorate = 71, kNoContraction = 42, kWorkgroup = 4;

struct Instruction {
  uint32_t opcode;
  std::vector<uint32_t> operands;
};

std::vector<Instruction> instructions_of(const vulkan::Shader& shader, bool keep_subnormal_halves = false) {
  std::vector<Instruction> all;
  const std::vector<uint32_t> spirv = shader.spirv(keep_subnormal_halves);
  for (auto word = spirv.begin() + 5; word != spirv.end(); word += *word >> 16) {
    all.push_back({*word & 0xffff, {word + 1, word + (*word >> 16)}});
  }
  return all;
}

// A variable whose size is not a plain constant has no entry in `bytes`, and fails the test.
size_t workgroup_bytes(const vulkan::Shader& shader) {
  std::map<uint32_t, size_t> bytes;  // of types, and of what pointer types point to
  std::map<uint32_t, size_t> constants;
  size_t total = 0;
  for (const auto& [opcode, operands] : instructions_of(shader)) {
    const auto is_sized = [&](uint32_t type) { return bytes.contains(type); };
    if (opcode == kOpConstant) constants[operands[1]] = operands[2];
    if (opcode == kOpTypeBool) bytes[operands[0]] = 4;
    if (opcode == kOpTypeInt || opcode == kOpTypeFloat) bytes[operands[0]] = operands[1] / 8;
    if (opcode == kOpTypeVector) bytes[operands[0]] = bytes.at(operands[1]) * (operands[2] == 3 ? 4 : operands[2]);
    if (opcode == kOpTypeArray && is_sized(operands[1]) && constants.contains(operands[2])) {
      bytes[operands[0]] = bytes[operands[1]] * constants[operands[2]];
    }
    if (opcode == kOpTypeStruct && std::ranges::all_of(std::span(operands).subspan(1), is_sized)) {
      for (const uint32_t member : std::span(operands).subspan(1)) bytes[operands[0]] += (bytes[member] + 15) / 16 * 16;
    }
    if (opcode == kOpTypePointer && is_sized(operands[2])) bytes[operands[0]] = bytes[operands[2]];
    if (opcode == kOpVariable && operands[2] == kWorkgroup) total += bytes.at(operands[0]);
  }
  return total;
}

class VulkanShaders : public testing::Test {
 protected:
  void SetUp() override {
    if (vulkan::all_shaders().empty()) GTEST_SKIP() << "this build has no Vulkan back end";
  }
};

TEST_F(VulkanShaders, UseAFixedAmountOfWorkgroupMemoryOfAtMost32Kb) {
  std::map<std::string_view, size_t> found;
  for (const vulkan::Shader& shader : vulkan::all_shaders()) {
    found[shader.name] = workgroup_bytes(shader);
    EXPECT_LE(found[shader.name], 32'000U) << shader.name;
    RecordProperty(std::string(shader.name), static_cast<int>(found[shader.name]));
  }
  // By their declarations: tiles of 4 x 64 and 4 x 65 pieces of 48 bytes; 128 floats and 128 vectors.
  EXPECT_EQ(found["matrix_tiled"], 4U * (64 + 65) * 48);
  EXPECT_EQ(found["merge_spans"], 128U * 4 + 128 * 16);
}

// Float atomics and subgroup operations would each need a capability of their own.
TEST_F(VulkanShaders, NeedOnlyTheCapabilitiesThatADeviceIsCheckedFor) {
  // Shader, Int64, 16-bit and 8-bit storage, buffer addresses, and packed dot products.
  const std::set<uint32_t> allowed{1, 11, 4433, 4448, 5347, 6018, 6019};
  for (const vulkan::Shader& shader : vulkan::all_shaders()) {
    for (const auto& [opcode, operands] : instructions_of(shader)) {
      if (opcode != kOpCapability) continue;
      EXPECT_TRUE(allowed.contains(operands[0])) << shader.name << " needs " << operands[0];
    }
  }
}

TEST_F(VulkanShaders, ForbidTheDriverToFuseOrReorderFloatArithmetic) {
  // FAdd, FSub, FMul, FDiv, VectorTimesScalar and Dot.
  const std::set<uint32_t> arithmetic{129, 131, 133, 136, 142, 148};
  for (const vulkan::Shader& shader : vulkan::all_shaders()) {
    std::set<uint32_t> precise;
    for (const auto& [opcode, operands] : instructions_of(shader)) {
      if (opcode == kOpDecorate && operands[1] == kNoContraction) precise.insert(operands[0]);
      if (!arithmetic.contains(opcode) && !(opcode == kOpExtInst && operands[3] == kFma)) continue;
      EXPECT_TRUE(precise.contains(operands[1])) << shader.name << ": opcode " << opcode << ", id " << operands[1];
    }
  }
}

TEST_F(VulkanShaders, KeepSubnormalHalvesWhereTheDeviceCan) {
  constexpr uint32_t kOpEntryPoint = 15, kOpExecutionMode = 16, kPreserveMode = 4459, kPreserveCapability = 4464;
  using Words = std::vector<uint32_t>;
  for (const vulkan::Shader& shader : vulkan::all_shaders()) {
    const std::vector<Instruction> all = instructions_of(shader, true);
    ASSERT_EQ(all.size(), instructions_of(shader).size() + 2) << shader.name;
    EXPECT_THAT(all.front(), testing::FieldsAre(kOpCapability, Words{kPreserveCapability})) << shader.name;
    const auto entry = std::ranges::find(all, kOpEntryPoint, &Instruction::opcode);
    EXPECT_THAT(entry[1], testing::FieldsAre(kOpExecutionMode, Words{entry->operands[1], kPreserveMode, 16}));
  }
}

// The loader only warns of a layer that it cannot find, and silence would then prove nothing.
TEST_F(OnVulkan, TheValidationLayerIsLoadedWhenAskedFor) {
  if (!environment("VK_INSTANCE_LAYERS")) GTEST_SKIP() << "ctest asks for the layer, and this run does not";
  open_backend({BackendKind::vulkan});
  EXPECT_THAT(read_file("/proc/self/maps"), testing::HasSubstr("libVkLayer_khronos_validation"));
}

TEST_F(OnVulkan, AnAllocationBeyondTheDeviceIsRefusedAndLaterWorkGoesOn) {
  const std::shared_ptr<Backend> backend = open_backend({BackendKind::vulkan});
  const std::unique_ptr<Buffer> small = backend->allocate(1);
  const std::unique_ptr<Buffer> huge = backend->allocate(size_t{1} << 46);
  std::array<std::byte, 1> dropped{std::byte{7}};
  backend->download(*small, 0, dropped);
  EXPECT_THAT(error_of([&] { backend->zero_bytes(*huge, 0, 4); }), testing::HasSubstr("TiB"));
  dropped[0] = std::byte{7};
  std::array<std::byte, 1> found{std::byte{7}};
  backend->download(*small, 0, found);
  backend->finish();
  EXPECT_EQ(found[0], std::byte{0});
  EXPECT_EQ(dropped[0], std::byte{7});
}

TEST_F(OnVulkan, AProfileCountsEachOp) {
  const std::shared_ptr<Backend> backend = open_backend({BackendKind::vulkan});
  const std::unique_ptr<Buffer> buffer = backend->allocate(64);
  const Rows row{buffer.get(), 0, 1, 16, 16};
  backend->start_profile();
  for (int turn = 0; turn < 3; ++turn) backend->scale(row, 2, row);
  backend->add(row, row, row);
  EXPECT_THAT(backend->stop_profile(), testing::ElementsAre(testing::FieldsAre("scale", "vulkan", 3, testing::_),
                                                            testing::FieldsAre("add", "vulkan", 1, testing::_)));
}

}  // namespace
}  // namespace benthic
