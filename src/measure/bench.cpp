#include "measure/bench.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>
#include <deque>
#include <map>
#include <set>
#include <thread>

#include "base/error.h"
#include "base/system.h"
#include "measure/bandwidth.h"
#include "measure/bench_subject.h"
#include "measure/statistics.h"

namespace benthic {
namespace {

// Some of one subject's depths.
struct Share {
  BenchSubject* subject;
  std::vector<int> depths;
};

// What is in memory together.
using Wave = std::vector<Share>;

struct Job {
  BenchSubject* subject;
  int number;  // among all the tests, from 1
  BenchResult result;
  std::vector<double> bandwidths;  // just before each repetition
};

std::string time_now() {
  const std::time_t now = std::time(nullptr);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%TZ", std::gmtime(&now));
  return text.data();
}

class Bench {
 public:
  explicit Bench(const BenchOptions& options)
      : options_(options), memory_(std::min(options.memory, available_memory())) {
    for (const BenchModel& model : options.models) {
      for (const DeviceOptions& devices : options.devices) add_subjects(model, devices);
    }
    test_count_ = subjects_.size() * depths_.size() * tests_at(0).size();
  }

  void run(const std::function<void(std::span<const BenchResult>)>& report) {
    measure_bandwidths();
    const std::vector<Wave> waves = plan_waves();
    for (size_t index = 0; index < waves.size(); ++index) {
      report(run_wave(waves[index]));
      for (const Share& share : waves[index]) {
        if (index + 1 < waves.size() && waves[index + 1].front().subject == share.subject) {
          // A computed depth is where the next wave's first one starts from.
          share.subject->timer().keep_only(options_.synthetic_depth ? 0 : share.depths.back());
        } else {
          share.subject->unload();
        }
      }
    }
  }

 private:
  void add_subjects(const BenchModel& model, const DeviceOptions& devices) {
    for (const auto placement : options_.placements) {
      for (const KvType kv_type : options_.kv_types) {
        for (const int threads : options_.threads) {
          subjects_.emplace_back(model, devices, placement, kv_type, threads, options_, memory_);
        }
      }
    }
  }

  void say(std::string_view line) const {
    if (options_.on_progress) options_.on_progress(line);
  }

  std::vector<BenchTest> tests_at(int depth) const {
    std::vector<BenchTest> tests;
    for (const int batch : options_.batches) {
      for (const int micro_batch : options_.micro_batches) {
        for (const int parallel : options_.parallel) {
          for (const Workload& workload : options_.workloads) {
            tests.push_back({depth, batch, micro_batch, parallel, workload, options_.synthetic_depth && depth > 0});
          }
        }
      }
    }
    return tests;
  }

  void measure_bandwidths() {
    if (!options_.bandwidth || std::ranges::count(options_.workloads, 0, &Workload::prompt) == 0) return;
    for (BenchSubject& subject : subjects_) {
      const std::string& backend = subject.setting().backend;
      if (!bandwidths_.contains(backend)) bandwidths_[backend] = subject.bandwidth();
    }
  }

  bool fits(const Wave& wave, uint64_t bytes = 0) const {
    for (const Share& share : wave) {
      // Each plans as if it had the whole device.
      if (const auto budget = share.subject->device_budget()) {
        return wave.size() == 1 && share.subject->state_bytes(share.depths) <= *budget;
      }
      bytes += share.subject->bytes_needed(share.depths);
    }
    return bytes <= memory_;
  }

  // A subject joins a wave whole or starts a new one, so that its depths are parted only if they cannot fit together.
  std::vector<Wave> plan_waves() {
    std::vector<Wave> waves;
    for (BenchSubject& subject : subjects_) {
      if (!waves.empty()) {
        waves.back().push_back({&subject, {depths_.begin(), depths_.end()}});
        if (fits(waves.back())) continue;
        waves.back().pop_back();
      }
      waves.push_back({{&subject, {}}});
      for (const int depth : depths_) {
        waves.back().back().depths.push_back(depth);
        if (fits(waves.back())) continue;
        waves.back().back().depths.pop_back();
        waves.push_back({{&subject, {depth}}});
      }
    }
    return waves;
  }

  std::vector<BenchResult> run_wave(const Wave& wave) {
    std::vector<Job> jobs;
    for (const Share& share : wave) {
      share.subject->load([this](std::string_view line) { say(line); });
      if (options_.warm_up) warm_up(*share.subject);
      for (const int depth : share.depths) {
        for (const BenchTest& test : tests_at(depth)) jobs.push_back(start_job(*share.subject, test));
      }
    }
    const bool probes = has_room_for_probe(wave);
    for (int round = 0; round < options_.repetitions; ++round) {
      // Every other round runs backwards, so that a drifting machine favours no test.
      for (size_t turn = 0; turn < jobs.size(); ++turn) {
        Job& job = jobs[round % 2 == 0 ? turn : jobs.size() - 1 - turn];
        if (probes) update_bandwidth(job);
        repeat(job);
      }
      for (const Share& share : wave) {
        if (options_.lose_depths) share.subject->timer().lose_depths();
      }
    }
    std::vector<BenchResult> results;
    for (Job& job : jobs) {
      if (options_.profile) profile(job);
      results.push_back(std::move(job.result));
    }
    return results;
  }

  // Touches the weights, and grows the scratch rows to the size of each test's steps.
  void warm_up(BenchSubject& subject) const {
    say("warming up");
    for (BenchTest test : tests_at(0)) {
      test.workload.prompt = std::min({test.workload.prompt, test.batch, test.micro_batch});
      test.workload.generated = std::min(test.workload.generated, 2);
      subject.timer().time(test);
    }
  }

  Job start_job(BenchSubject& subject, const BenchTest& test) {
    subject.timer().prepare(test);
    BenchResult result{.setting = subject.setting(), .test = test, .time = time_now()};
    if (test.workload.prompt == 0) {
      result.step_bytes = subject.step_bytes(test);
      result.bandwidth = bandwidths_[result.setting.backend];
    }
    return {&subject, ++tests_started_, std::move(result)};
  }

  // The probe could push mapped weights out of the page cache, and a GPU's would need room on the device.
  bool has_room_for_probe(const Wave& wave) const {
    const auto is_packed_on_cpu = [](const Share& share) {
      return !share.subject->device_budget() && share.subject->setting().placement == Placement::packed;
    };
    return std::ranges::all_of(wave, is_packed_on_cpu) && fits(wave, kBandwidthProbeRoom);
  }

  // The memory's speed drifts with what else uses it, so a share is best taken against readings of the same moments.
  static void update_bandwidth(Job& job) {
    if (job.result.bandwidth == 0) return;
    const double reading = job.subject->bandwidth();
    if (reading == 0) return;
    job.bandwidths.push_back(reading);
    job.result.bandwidth = mean(job.bandwidths);
  }

  void repeat(Job& job) const {
    std::this_thread::sleep_for(std::chrono::duration<double>(options_.delay_seconds));
    const Timing timing = job.subject->timer().time(job.result.test);
    job.result.seconds.push_back(timing.seconds);
    say(fmt::format("test {}/{}: {}, run {}/{}: {:.2f} t/s{}", job.number, test_count_, job.result.test.name(),
                    job.result.seconds.size(), options_.repetitions, job.result.speeds().back(),
                    timing.cached ? " (cached)" : ""));
  }

  static void profile(Job& job) {
    Backend& backend = job.subject->backend();
    job.subject->timer().time(job.result.test, [&] { backend.start_profile(); });
    job.result.profile = backend.stop_profile();
    std::ranges::sort(job.result.profile, std::greater(), &OpTime::seconds);
  }

  const BenchOptions& options_;
  const uint64_t memory_;
  const std::set<int> depths_{options_.depths.begin(), options_.depths.end()};
  std::deque<BenchSubject> subjects_;
  std::map<std::string, double> bandwidths_;  // by back end
  size_t test_count_ = 0;
  int tests_started_ = 0;
};

}  // namespace

std::string BenchTest::name() const {
  std::string text;
  if (workload.prompt > 0) text = fmt::format("pp{}", workload.prompt);
  if (workload.generated > 0) text += fmt::format("{}tg{}", text.empty() ? "" : "+", workload.generated);
  if (parallel > 1) text += fmt::format(" x{}", parallel);
  if (depth > 0) text += fmt::format(" @ d{}", depth);
  if (synthetic) text += " (synthetic)";
  return text;
}

std::vector<double> BenchResult::speeds() const {
  const double tokens = static_cast<double>(test.parallel) * (test.workload.prompt + test.workload.generated);
  std::vector<double> speeds;
  for (const double duration : seconds) speeds.push_back(tokens / duration);
  return speeds;
}

double BenchResult::bandwidth_share() const {
  if (bandwidth == 0) return 0;
  return static_cast<double>(step_bytes) * mean(speeds()) / test.parallel / bandwidth;
}

void run_bench(const BenchOptions& options, const std::function<void(std::span<const BenchResult>)>& report) {
  Bench(options).run(report);
}

}  // namespace benthic
