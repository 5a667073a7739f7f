#include "base/system.h"

#include <pwd.h>
#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <set>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/numbers.h"

namespace benthic {
namespace {

namespace fs = std::filesystem;

// What follows `key` on the first line that starts with it.
std::string field(const fs::path& file, std::string_view key = "") {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with(key)) return line.substr(key.size());
  }
  return "";
}

// Zero if the field is absent or holds a word, such as "max".
int64_t number(const fs::path& file, std::string_view key = "") {
  return std::strtoll(field(file, key).c_str(), nullptr, 10);
}

// The folders whose limits bind this process: its control group and every ancestor, in either version's layout.
std::vector<fs::path> control_groups(const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream stream("/proc/self/cgroup");
  for (std::string line; std::getline(stream, line);) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string names = line.substr(first + 1, second - first - 1);
    if (!names.empty() && ("," + names + ",").find("," + controller + ",") == std::string::npos) continue;
    folders.push_back(fs::path("/sys/fs/cgroup") / names);
    for (const auto& part : fs::path(line.substr(second + 1)).relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

int cores_in_affinity_mask() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) != 0) return static_cast<int>(std::thread::hardware_concurrency());
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &mask)) continue;
    const std::string siblings = field(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
    cores.insert(siblings.empty() ? std::to_string(cpu) : siblings);
  }
  return static_cast<int>(cores.size());
}

}  // namespace

int usable_cores() {
  int64_t cores = cores_in_affinity_mask();
  for (const fs::path& group : control_groups("cpu")) {
    int64_t quota = number(group / "cpu.cfs_quota_us");
    int64_t period = number(group / "cpu.cfs_period_us");
    if (quota <= 0) std::ifstream(group / "cpu.max") >> quota >> period;
    if (quota > 0 && period > 0) cores = std::min(cores, divide_up(quota, period));
  }
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

uint64_t available_memory() {
  int64_t bytes = number("/proc/meminfo", "MemAvailable:") * 1024;
  if (bytes == 0) bytes = sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const fs::path& group : control_groups("memory")) {
    const int64_t limit = std::max(number(group / "memory.max"), number(group / "memory.limit_in_bytes"));
    // File pages are reclaimed on demand, so only anonymous memory counts as taken.
    const int64_t taken = std::max(number(group / "memory.stat", "anon "), number(group / "memory.stat", "total_rss "));
    if (limit > 0) bytes = std::min(bytes, std::max<int64_t>(limit - taken, 0));
  }
  return bytes;
}

uint64_t resident_memory() { return number("/proc/self/status", "VmRSS:") * 1024; }

std::string processor_name() {
  const std::string name = field("/proc/cpuinfo", "model name\t: ");
  return name.empty() ? "unknown processor" : name;
}

bool has_arm_dot_product() {
#ifdef __aarch64__
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

fs::path user_cache_folder() {
  if (const auto folder = environment("XDG_CACHE_HOME")) return *folder;
  if (const auto home = environment("HOME")) return fs::path(*home) / ".cache";
  if (const passwd* user = getpwuid(getuid())) return fs::path(user->pw_dir) / ".cache";
  fail(ErrorKind::not_found, "there is no home folder to keep a cache in; set HOME or XDG_CACHE_HOME");
}

fs::path benthic_cache_folder() {
  if (const auto folder = environment("BENTHIC_CACHE")) return *folder;
  return user_cache_folder() / "benthic";
}

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace benthic
