#include "measure/bandwidth.h"

#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "base/log.h"
#include "base/region.h"
#include "base/system.h"
#include "base/thread_pool.h"

namespace benthic {
namespace {

constexpr size_t kProbeBytes = size_t{1} << 30;
constexpr size_t kLineWords = 8;

// One word of each cache line brings the whole line in, so the result does not depend on the width of the vectors.
template <size_t kStreams>
uint64_t read_lines(const uint64_t* words, size_t lines) {
  // An odd length keeps the streams out of each other's cache sets.
  const size_t stream_words = ((lines / kStreams - 1) | 1) * kLineWords;
  uint64_t sum = 0;
  for (size_t word = 0; word < stream_words; word += kLineWords) {
#pragma GCC unroll 16
    for (size_t stream = 0; stream < kStreams; ++stream) sum += words[stream * stream_words + word];
  }
  return sum;
}

}  // namespace

double measure_bandwidth(int threads) {
  if (available_memory() < kBandwidthProbeRoom) {
    notice("measuring the memory bandwidth takes {}, which is not free", format_bytes(kProbeBytes));
    return 0;
  }
  ThreadPool pool(threads);
  const Region region(kProbeBytes);
  const size_t lines = kProbeBytes / sizeof(uint64_t) / kLineWords / pool.size();
  const auto share = [&](int index) { return reinterpret_cast<uint64_t*>(region.data()) + index * lines * kLineWords; };
  // Pages that were never written would all be one page of zeros.
  pool.run(pool.size(), [&](int index, int) { std::fill_n(share(index), lines * kLineWords, 1); });

  double best = 0;
  for (const auto read : {read_lines<1>, read_lines<2>, read_lines<4>, read_lines<8>, read_lines<16>}) {
    std::atomic<uint64_t> lines_read = 0;
    const double start = seconds_now();
    pool.run(pool.size(), [&](int index, int) { lines_read += read(share(index), lines); });
    const double seconds = seconds_now() - start;
    best = std::max(best, static_cast<double>(lines_read * kLineWords * sizeof(uint64_t)) / seconds);
  }
  return best;
}

uint64_t state_bytes_read(const StateLayout& layout, const Backend& backend, int visible, int sparse_budget) {
  uint64_t bytes = layout.slot_bytes;
  for (const KvStore& store : layout.kv_stores) {
    const int window = layout.groups[store.group].window;
    int attended = window > 0 ? std::min(visible, window) : visible;
    KvShape dense = store.shape;
    if (store.shape.block_tokens > 0) {
      attended = std::min(attended, sparse_budget);
      dense.block_tokens = 0;
      dense.index_size = 0;
      bytes += (backend.page_bytes(store.shape) - backend.page_bytes(dense)) * visible / kPageTokens;
    }
    bytes += backend.page_bytes(dense) * attended / kPageTokens;
  }
  return bytes;
}

}  // namespace benthic
