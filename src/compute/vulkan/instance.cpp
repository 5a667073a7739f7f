#include "compute/vulkan/instance.h"

#include "base/error.h"
#include "base/shared_library.h"

namespace benthic::vulkan {

Instance::Instance() {
  const auto find =
      reinterpret_cast<PFN_vkGetInstanceProcAddr>(find_library_symbol("libvulkan.so.1", "vkGetInstanceProcAddr"));
  if (find == nullptr) fail(ErrorKind::unsupported, "the Vulkan loader, libvulkan.so.1, is not installed");
  if (find(nullptr, "vkEnumerateInstanceVersion") == nullptr) {
    fail(ErrorKind::unsupported, "the Vulkan loader knows only version 1.0, and benthic needs 1.3");
  }

  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "benthic", .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
  const VkResult result = create(&info, nullptr, &instance_);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) fail(ErrorKind::unsupported, "no Vulkan driver is installed");
  if (result != VK_SUCCESS) fail(ErrorKind::unsupported, "Vulkan could not start ({})", result_name(result));

#define BENTHIC_FIND(name) name = reinterpret_cast<PFN_vk##name>(find(instance_, "vk" #name));
  BENTHIC_VULKAN_FUNCTIONS(BENTHIC_FIND)
#undef BENTHIC_FIND
  if (GetBufferDeviceAddress == nullptr) {
    DestroyInstance(instance_, nullptr);
    fail(ErrorKind::unsupported, "the Vulkan loader is older than version 1.2, and benthic needs 1.3");
  }
}

Instance::~Instance() { DestroyInstance(instance_, nullptr); }

std::vector<VkPhysicalDevice> Instance::physical_devices() const {
  // The loader reports an error when none of its drivers finds a device.
  uint32_t count = 0;
  if (EnumeratePhysicalDevices(instance_, &count, nullptr) < 0) return {};
  std::vector<VkPhysicalDevice> devices(count);
  if (EnumeratePhysicalDevices(instance_, &count, devices.data()) < 0) return {};
  devices.resize(count);
  return devices;
}

std::string result_name(VkResult result) {
#define BENTHIC_NAME(name) \
  if (result == (name)) return #name;
  BENTHIC_NAME(VK_ERROR_OUT_OF_HOST_MEMORY)
  BENTHIC_NAME(VK_ERROR_OUT_OF_DEVICE_MEMORY)
  BENTHIC_NAME(VK_ERROR_INITIALIZATION_FAILED)
  BENTHIC_NAME(VK_ERROR_DEVICE_LOST)
  BENTHIC_NAME(VK_ERROR_MEMORY_MAP_FAILED)
  BENTHIC_NAME(VK_ERROR_LAYER_NOT_PRESENT)
  BENTHIC_NAME(VK_ERROR_TOO_MANY_OBJECTS)
  BENTHIC_NAME(VK_ERROR_UNKNOWN)
#undef BENTHIC_NAME
  return fmt::format("VkResult {}", static_cast<int>(result));
}

}  // namespace benthic::vulkan
