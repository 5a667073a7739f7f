#pragma once

#include <vector>

#include "compute/vulkan/context.h"

namespace benthic::vulkan {

// The `History` of shaders/history.glsl.
struct History {
  DeviceRows rows;
  Address ring;
  int32_t size;
  int32_t start;
};

// The ops that advance recurrent state. A tentative run leaves the state alone and notes its inputs on the device, from
// which commit() replays only the recurrence.
class Recurrence {
 public:
  explicit Recurrence(Context& context) : context_(context) {}

  void begin_step();
  void commit(std::span<const int> kept);

  // One run's rows of `in`, after the `size` rows that its slot of `store` holds.
  History history_of(const CurrentRun& run, const Rows& in, const StateStore& store, int size);
  // Adds each run's rows to its history.
  void remember(const Rows& in, const StateStore& store, int size);
  void convolve(const Convolution& op);
  void delta_net(const DeltaNet& op);

 private:
  struct NotedRows {
    size_t run;
    History history;
  };

  // The delta rule on one run.
  struct DeltaRun {
    size_t run;
    int head_size;
    int key_heads;
    DeviceRows prepared;
    DeviceRows values;
    Address state;
  };

  DeviceRows keep(DeviceRows rows, int count);
  void push(const History& history, int count);
  DeviceRows prepare(const DeltaNet& op);
  void advance(const DeltaRun& delta, int first, int end, Address to, DeviceRows out);

  Context& context_;
  std::vector<NotedRows> noted_rows_;
  std::vector<DeltaRun> noted_deltas_;
};

}  // namespace benthic::vulkan
