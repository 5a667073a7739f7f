#include "compute/cpu/tables.h"

#include <string>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "base/system.h"
#include "compute/cpu/cpu_backend.h"

namespace benthic {
namespace cpu {

namespace scalar {
void fill_table(KernelTable& table);
}
namespace avx2 {
void fill_table(KernelTable& table);
}
namespace avx512 {
void fill_table(KernelTable& table);
}

namespace neon {
void fill_table(KernelTable& table);
}

namespace {

// From the slowest to the fastest.
std::vector<KernelTable> find_tables() {
  std::vector<KernelTable> tables;
  const auto offer = [&tables](const char* name, void (*fill)(KernelTable&)) {
    KernelTable table{.name = name};
    fill(table);
    if (tables.empty() || passes_self_check(table, tables.front())) {
      tables.push_back(table);
    } else {
      notice("the {} kernels give wrong results on this processor, so they are not used", name);
    }
  };
  offer("scalar", scalar::fill_table);
#ifdef BENTHIC_HAS_AVX2
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c")) {
    offer("avx2", avx2::fill_table);
  }
#endif
#ifdef BENTHIC_EMULATE_AVX512
  offer("avx512", avx512::fill_table);
#elif defined(BENTHIC_HAS_AVX512)
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    offer("avx512", avx512::fill_table);
  }
#endif
#ifdef BENTHIC_HAS_NEON
  if (has_arm_dot_product()) offer("neon", neon::fill_table);
#endif
  return tables;
}

const std::vector<KernelTable>& usable_tables() {
  static const std::vector<KernelTable> tables = find_tables();
  return tables;
}

}  // namespace

const KernelTable& choose_table(std::string_view name) {
  if (name.empty()) return usable_tables().back();
  std::string names;
  for (const KernelTable& table : usable_tables()) {
    if (table.name == name) return table;
    names += names.empty() ? "" : ", ";
    names += table.name;
  }
  fail(ErrorKind::invalid_argument, "this processor has no kernel table \"{}\"; set BENTHIC_ISA to one of {}", name,
       names);
}

}  // namespace cpu

std::vector<std::string> usable_isas() {
  std::vector<std::string> names;
  for (const cpu::KernelTable& table : cpu::usable_tables()) names.emplace_back(table.name);
  return names;
}

}  // namespace benthic
