#include "base/thread_pool.h"

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/limits.h"
#include "base/system.h"

namespace benthic {
namespace {

constexpr int kSpinsPerYield = 256;
// Long enough to stay awake while the caller samples a token.
constexpr double kSecondsAwake = 0.002;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Spins until ready() or for kSecondsAwake. It yields now and then, in case there are more threads than free cores.
template <class Ready>
bool spin_until(const Ready& ready) {
  for (double deadline = 0;;) {
    for (int spin = 0; spin < kSpinsPerYield; ++spin) {
      if (ready()) return true;
      relax();
    }
    const double now = seconds_now();
    if (deadline == 0) deadline = now + kSecondsAwake;
    if (now > deadline) return false;
    std::this_thread::yield();
  }
}

}  // namespace

struct ThreadPool::Shared {
  // A thread reads the job only while it holds a claim, and the job cannot change until that task is finished.
  alignas(64) std::atomic<int> unclaimed = 0;
  int count = 0;
  const void* task = nullptr;
  Call call = nullptr;
  alignas(64) std::atomic<int> unfinished = 0;
  alignas(64) std::atomic<int> sleepers = 0;
  std::atomic<bool> stopping = false;
  std::mutex mutex;
  std::condition_variable wake;
  std::exception_ptr failure;
  std::vector<std::thread> workers;

  ~Shared() {
    stopping = true;
    wake_sleepers();
    for (std::thread& worker : workers) worker.join();
  }

  void wake_sleepers() {
    if (sleepers == 0) return;
    const std::lock_guard lock(mutex);
    wake.notify_all();
  }

  template <class Ready>
  void wait_until(const Ready& ready) {
    if (spin_until(ready)) return;
    std::unique_lock lock(mutex);
    ++sleepers;
    wake.wait(lock, ready);
    --sleepers;
  }

  void drain(int thread) {
    int finished = 0;
    for (int left = 0; (left = unclaimed.fetch_sub(1)) > 0; ++finished) {
      try {
        call(task, count - left, thread);
      } catch (...) {
        const std::lock_guard lock(mutex);
        if (!failure) failure = std::current_exception();
      }
    }
    if (finished > 0 && unfinished.fetch_sub(finished) == finished && thread != 0) wake_sleepers();
  }

  void work(int thread) {
    while (!stopping) {
      wait_until([this] { return unclaimed > 0 || stopping; });
      drain(thread);
    }
  }
};

ThreadPool::ThreadPool(int threads) : shared_(std::make_unique<Shared>()) {
  if (threads < 0 || threads > kMostThreads) {
    fail(ErrorKind::invalid_argument, "cannot use {} threads; choose from 1 to {}", threads, kMostThreads);
  }
  if (threads == 0) threads = usable_cores();
  try {
    for (int thread = 1; thread < threads; ++thread)
      shared_->workers.emplace_back(&Shared::work, shared_.get(), thread);
  } catch (const std::system_error& error) {
    fail(ErrorKind::out_of_memory, "cannot start {} threads: {}; ask for fewer", threads, error.what());
  }
}

ThreadPool::~ThreadPool() = default;

int ThreadPool::size() const { return static_cast<int>(shared_->workers.size()) + 1; }

void ThreadPool::run_erased(int count, const void* task, Call call) {
  Shared& shared = *shared_;
  if (count <= 1 || shared.workers.empty()) {
    for (int index = 0; index < count; ++index) call(task, index, 0);
    return;
  }
  shared.count = count;
  shared.task = task;
  shared.call = call;
  shared.unfinished.store(count, std::memory_order_relaxed);
  shared.unclaimed = count;
  shared.wake_sleepers();
  shared.drain(0);
  shared.wait_until([&shared] { return shared.unfinished == 0; });
  if (shared.failure) std::rethrow_exception(std::exchange(shared.failure, nullptr));
}

}  // namespace benthic
