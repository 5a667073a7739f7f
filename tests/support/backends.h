#pragma once

// The back ends that one test runs on.

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "base/system.h"
#include "compute/cpu/cpu_backend.h"
#include "compute/vulkan/vulkan_backend.h"

namespace benthic {

enum class BackendKind { cpu, vulkan };

// Setups of one kind give the same bits.
struct BackendSetup {
  BackendKind kind = BackendKind::cpu;
  CpuOptions cpu{.threads = 2};
};

// The one that the others are compared with.
inline BackendSetup plain_setup(BackendKind kind) { return {kind, {1, "scalar"}}; }

// On the CPU, every kernel table, each with its own number of threads.
inline std::vector<BackendSetup> every_setup(BackendKind kind) {
  std::vector<BackendSetup> setups;
  if (kind == BackendKind::cpu) {
    for (const std::string& isa : usable_isas()) setups.push_back({kind, {static_cast<int>(setups.size()) + 1, isa}});
  }
  setups.push_back({kind, {.threads = 7}});
  return setups;
}

inline int test_device() { return std::stoi(environment("BENTHIC_TEST_DEVICE").value_or("0")); }

// Empty if the Vulkan tests can run.
inline const std::string& why_no_vulkan() {
  static const std::string why = [] {
    const VulkanDevices list = list_vulkan_devices();
    if (list.devices.empty()) return list.why_none;
    const VulkanDevice& device = list.devices.at(test_device());
    return device.lacks.empty() ? "" : device.name + " lacks " + device.lacks;
  }();
  return why;
}

// All tests share one Vulkan back end, so that each kernel is compiled once. It closes before the process exits.
class SharedVulkan : public testing::Environment {
 public:
  void TearDown() override { backend.reset(); }

  static inline std::shared_ptr<Backend> backend;
};
inline testing::Environment* const kSharedVulkan = testing::AddGlobalTestEnvironment(new SharedVulkan);

inline std::shared_ptr<Backend> open_backend(const BackendSetup& setup) {
  if (setup.kind == BackendKind::cpu) return make_cpu_backend(setup.cpu);
  if (!SharedVulkan::backend) SharedVulkan::backend = make_vulkan_backend({.device = test_device()});
  return SharedVulkan::backend;
}

class OnVulkan : public testing::Test {
 protected:
  void SetUp() override {
    if (!why_no_vulkan().empty()) GTEST_SKIP() << why_no_vulkan();
  }
};

// A test for each kind of back end and each case. A case has a `name`.
template <class Case>
class OnEachBackend : public testing::TestWithParam<std::tuple<BackendKind, Case>> {
 protected:
  void SetUp() override {
    if (kind_ == BackendKind::vulkan && !why_no_vulkan().empty()) GTEST_SKIP() << why_no_vulkan();
  }

  const BackendKind kind_ = std::get<0>(this->GetParam());
  const Case case_ = std::get<1>(this->GetParam());
};

struct OnlyCase {
  std::string name;
};

#define BENTHIC_ON_EACH_BACKEND(suite, cases)                                                                    \
  INSTANTIATE_TEST_SUITE_P(Ops, suite,                                                                           \
                           testing::Combine(testing::Values(BackendKind::cpu, BackendKind::vulkan), cases),      \
                           [](const auto& test) {                                                                \
                             const bool is_cpu = std::get<0>(test.param) == BackendKind::cpu;                    \
                             return std::string(is_cpu ? "Cpu" : "Vulkan").append(std::get<1>(test.param).name); \
                           })

}  // namespace benthic
