#include "package/devices.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "base/log.h"
#include "base/system.h"
#include "compute/cpu/cpu_backend.h"
#include "formats/value.h"

namespace benthic {
namespace {

using Kind = DeviceName::Kind;

const char* kind_name(VulkanDevice::Kind kind) {
  constexpr std::array kNames{"discrete GPU", "integrated GPU", "other", "software"};
  return kNames[static_cast<size_t>(kind)];
}

std::optional<int> best_device(const std::vector<VulkanDevice>& devices, bool takes_software) {
  // Free memory would make the choice, and so the bits, depend on what else is running.
  const auto is_better = [](const VulkanDevice& one, const VulkanDevice& other) {
    return one.kind != other.kind ? one.kind < other.kind : one.memory_bytes > other.memory_bytes;
  };
  std::optional<int> best;
  for (int index = 0; index < std::ssize(devices); ++index) {
    const VulkanDevice& device = devices[index];
    if (!device.lacks.empty() || (device.kind == VulkanDevice::Kind::software && !takes_software)) continue;
    if (!best || is_better(device, devices[*best])) best = index;
  }
  return best;
}

}  // namespace

DeviceName parse_device_name(std::string_view text) {
  if (text == "auto") return {};
  if (text == "cpu" || text == "none") return {Kind::cpu};
  if (text == "vulkan") return {Kind::vulkan};
  for (const std::string_view prefix : {"vulkan:", "Vulkan"}) {
    if (!text.starts_with(prefix)) continue;
    const char* end = text.data() + text.size();
    int index = 0;
    const auto [stop, error] = std::from_chars(text.data() + prefix.size(), end, index);
    if (error == std::errc() && stop == end && index >= 0) return {Kind::vulkan, index};
  }
  fail(ErrorKind::invalid_argument, "a device is auto, cpu, vulkan or vulkan:N; `benthic --list-devices` shows them");
}

DeviceName device_name_of(const DeviceOptions& options) {
  const bool is_given = !options.device.empty();
  const std::string text = is_given ? options.device : environment("BENTHIC_DEVICE").value_or("auto");
  try {
    return parse_device_name(text);
  } catch (const Error& error) {
    fail(error.kind(), "{} is '{}': {}", is_given ? "the option device" : "BENTHIC_DEVICE", excerpt(text),
         error.what());
  }
}

std::optional<int> choose_device(const DeviceName& name, const VulkanDevices& found) {
  const std::vector<VulkanDevice>& devices = found.devices;
  if (name.kind == Kind::cpu) return std::nullopt;
  if (name.kind == Kind::automatic) return best_device(devices, false);
  if (devices.empty()) fail(ErrorKind::not_found, "there is no Vulkan device ({}); use --device cpu", found.why_none);
  const int index = name.index.value_or(best_device(devices, true).value_or(0));
  if (index >= std::ssize(devices)) {
    fail(ErrorKind::not_found, "there is no device vulkan:{}, for the last is vulkan:{}; see `benthic --list-devices`",
         index, devices.size() - 1);
  }
  if (!devices[index].lacks.empty()) {
    fail(ErrorKind::unsupported, "vulkan:{} ({}) lacks {}; update its driver, or use --device cpu", index,
         devices[index].name, devices[index].lacks);
  }
  return index;
}

std::string describe_devices() {
  const VulkanDevices found = list_vulkan_devices();
  const std::optional<int> chosen = choose_device({}, found);
  const auto mark = [&](std::optional<int> index) { return index == chosen ? " (auto)" : ""; };
  std::string text = fmt::format("{:<10}{}: {}, {} free{}\n", "cpu", processor_name(),
                                 make_cpu_backend()->description(), format_bytes(available_memory()), mark({}));
  for (int index = 0; const VulkanDevice& device : found.devices) {
    text += fmt::format("vulkan:{:<3}{}: {}, {}, {} free of {}{}{}\n", index, device.name, kind_name(device.kind),
                        device.driver, format_bytes(device.free_bytes), format_bytes(device.memory_bytes),
                        device.lacks.empty() ? "" : "; unusable, for it lacks " + device.lacks, mark(index));
    ++index;
  }
  return found.devices.empty() ? text + fmt::format("There is no Vulkan device: {}\n", found.why_none) : text;
}

}  // namespace benthic
