// A stand-in for libvulkan.so.1, which tests put on LD_LIBRARY_PATH. It forwards to the real loader.
//
// When the file $FAILING_VULKAN_ORDER appears, it is read and removed. "vkQueueSubmit 3 4 -2" makes the third and
// fourth such calls from then on return -2. With $FAILING_VULKAN_GPU set, every device claims to be a discrete GPU
// with that many MiB.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

namespace {

PFN_vkGetDeviceProcAddr real_device_address;
PFN_vkQueueSubmit real_submit;
PFN_vkAllocateMemory real_allocate;
PFN_vkGetPhysicalDeviceProperties real_properties;
PFN_vkGetPhysicalDeviceProperties2 real_properties2;
PFN_vkGetPhysicalDeviceMemoryProperties2 real_memory;

VkResult fate_of(const char* name) {
  static std::mutex mutex;
  static char doomed[64];
  static int calls, first, last, result;
  const std::lock_guard lock(mutex);
  const char* path = std::getenv("FAILING_VULKAN_ORDER");
  if (std::FILE* order = path == nullptr ? nullptr : std::fopen(path, "r")) {
    if (std::fscanf(order, "%63s %d %d %d", doomed, &first, &last, &result) != 4) std::abort();
    std::fclose(order);
    std::remove(path);
    calls = 0;
  }
  if (std::strcmp(name, doomed) != 0) return VK_SUCCESS;
  ++calls;
  return first <= calls && calls <= last ? static_cast<VkResult>(result) : VK_SUCCESS;
}

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* batches, VkFence fence) {
  const VkResult fate = fate_of("vkQueueSubmit");
  return fate != VK_SUCCESS ? fate : real_submit(queue, count, batches, fence);
}

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* callbacks,
                  VkDeviceMemory* memory) {
  const VkResult fate = fate_of("vkAllocateMemory");
  return fate != VK_SUCCESS ? fate : real_allocate(device, info, callbacks, memory);
}

void disguise(VkPhysicalDeviceProperties& properties) {
  if (std::getenv("FAILING_VULKAN_GPU") != nullptr) properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

void properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* out) {
  real_properties(device, out);
  disguise(*out);
}

void properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* out) {
  real_properties2(device, out);
  disguise(out->properties);
}

void memory_properties(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties2* out) {
  real_memory(device, out);
  const char* mebibytes = std::getenv("FAILING_VULKAN_GPU");
  if (mebibytes == nullptr) return;
  const VkDeviceSize bytes = std::strtoull(mebibytes, nullptr, 10) << 20;
  auto* budget = static_cast<VkPhysicalDeviceMemoryBudgetPropertiesEXT*>(out->pNext);
  for (uint32_t heap = 0; heap < out->memoryProperties.memoryHeapCount; ++heap) {
    out->memoryProperties.memoryHeaps[heap].size = bytes;
    if (budget == nullptr) continue;
    budget->heapBudget[heap] = bytes;
    budget->heapUsage[heap] = 0;
  }
}

PFN_vkVoidFunction device_address(VkDevice device, const char* name);

PFN_vkVoidFunction intercepted(const char* name, PFN_vkVoidFunction function) {
  const auto wrap = [&]<class Function>(const char* wanted, Function& real, Function wrapper) {
    if (function == nullptr || std::strcmp(name, wanted) != 0) return;
    real = reinterpret_cast<Function>(function);
    function = reinterpret_cast<PFN_vkVoidFunction>(wrapper);
  };
  wrap("vkGetDeviceProcAddr", real_device_address, device_address);
  wrap("vkQueueSubmit", real_submit, submit);
  wrap("vkAllocateMemory", real_allocate, allocate);
  wrap("vkGetPhysicalDeviceProperties", real_properties, properties);
  wrap("vkGetPhysicalDeviceProperties2", real_properties2, properties2);
  wrap("vkGetPhysicalDeviceMemoryProperties2", real_memory, memory_properties);
  return function;
}

PFN_vkVoidFunction device_address(VkDevice device, const char* name) {
  return intercepted(name, real_device_address(device, name));
}

}  // namespace

extern "C" __attribute__((visibility("default"))) PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance,
                                                                                           const char* name) {
  static const auto real =
      reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(dlopen(REAL_LOADER, RTLD_NOW), "vkGetInstanceProcAddr"));
  return intercepted(name, real(instance, name));
}
