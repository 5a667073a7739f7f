#pragma once

#include <span>
#include <vector>

#include "compute/vulkan/heap.h"
#include "compute/vulkan/pipelines.h"

namespace benthic::vulkan {

// Records work for the device and submits it as it goes. A barrier stands between any two commands, unless a Together
// says that they are independent, so each sees all that the earlier ones wrote. The host waits only in finish(),
// and when uploads pile up, as they do while weights load.
class Commands {
 public:
  // During its life, no dispatch may touch what another one writes.
  class Together {
   public:
    explicit Together(Commands& commands) : commands_(commands) { commands_.joining_ = Joining::from_next; }
    Together(const Together&) = delete;
    Together& operator=(const Together&) = delete;
    ~Together() { commands_.joining_ = Joining::none; }

   private:
    Commands& commands_;
  };

  explicit Commands(Device& device);
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;
  ~Commands();

  // `arguments` mirrors the shader's struct. `multiplies` is a rough count, for the ops that can take long.
  template <class Arguments>
  void dispatch(const Kernel& kernel, uint64_t groups, const Arguments& arguments, double multiplies = 0) {
    static_assert(sizeof arguments < kPushBytes);
    dispatch_bytes(kernel, groups, std::as_bytes(std::span(&arguments, 1)), multiplies);
  }
  void copy(Place from, Place to, size_t bytes);
  void zero(Place place, size_t bytes);
  void upload(Place to, std::span<const std::byte> bytes);
  // The same, for a caller who writes the bytes into the result before the next call.
  std::span<std::byte> stage(Place to, size_t bytes);
  void download(Place from, std::span<std::byte> out);
  // Resets the query, and has it note the time at which all earlier commands have ended.
  void timestamp(VkQueryPool queries, uint32_t query);

  void finish();
  // After an error: runs what still can be run, drops the downloads, and is then as after finish().
  void abandon() noexcept;

 private:
  enum class Kind { dispatch, transfer, host };
  enum class Joining { none, from_next, yes };
  struct Download {
    const std::byte* from;
    std::span<std::byte> out;
  };

  void dispatch_bytes(const Kernel& kernel, uint64_t groups, std::span<const std::byte> arguments, double multiplies);
  VkCommandBuffer next(Kind kind);
  VkCommandBuffer next_without_barrier();
  void begin();
  void submit();
  void wait();
  Place take_staging(size_t bytes);

  Device& device_;
  Pipelines pipelines_;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  std::vector<VkCommandBuffer> buffers_;
  size_t buffers_used_ = 0;
  VkCommandBuffer recording_ = VK_NULL_HANDLE;
  int recorded_ = 0;  // commands in `recording_`
  double recorded_multiplies_ = 0;
  Kind last_kind_ = Kind::host;
  Joining joining_ = Joining::none;

  Heap staging_heap_;
  std::vector<Allocation> staging_;
  size_t staged_bytes_ = 0;
  std::vector<Download> downloads_;
};

}  // namespace benthic::vulkan
