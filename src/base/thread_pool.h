#pragma once

#include <memory>

namespace benthic {

// Runs numbered tasks on a fixed set of threads. Tasks are claimed one at a time, and a job ends when its tasks are
// done, so a thread that the system has set aside holds nobody up. Idle threads spin briefly, then sleep.
class ThreadPool {
 public:
  // The caller of run() counts as one of the threads. Zero means usable_cores().
  explicit ThreadPool(int threads = 0);
  ~ThreadPool();

  int size() const;

  // Calls task(index, thread) for every index below `count`, and rethrows the first exception. One job at a time.
  template <class Task>
  void run(int count, const Task& task) {
    run_erased(count, &task,
               [](const void* erased, int index, int thread) { (*static_cast<const Task*>(erased))(index, thread); });
  }

 private:
  using Call = void (*)(const void* task, int index, int thread);
  struct Shared;

  void run_erased(int count, const void* task, Call call);

  std::unique_ptr<Shared> shared_;
};

}  // namespace benthic
