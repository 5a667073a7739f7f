// Preloaded into llama.cpp's and ik_llama.cpp's benchmarks, this leaves out the computing that only fills a depth. The
// keys and values then stay zero, and are read like any others.
//
// SKIP_GRAPHS="RUN SKIP PERIOD" runs the first RUN graphs of every PERIOD, skips the next SKIP, and runs the rest.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace {

struct Graphs {
  Graphs() {
    const char* pattern = std::getenv("SKIP_GRAPHS");
    std::istringstream(pattern != nullptr ? pattern : "") >> run >> skip >> period;
  }

  // The caller checks these, since a peer that computed other graphs than expected would have timed skipped ones.
  ~Graphs() { std::fprintf(stderr, "\nskipped %d of %d graphs\n", skipped, seen); }

  bool skips_next() {
    const int place = period > 0 ? seen % period : seen;
    const bool skips = place >= run && place < run + skip;
    ++seen;
    skipped += skips ? 1 : 0;
    return skips;
  }

  int run = 0;
  int skip = 0;
  int period = 0;
  int seen = 0;
  int skipped = 0;
};

}  // namespace

// Returns zero for success.
extern "C" __attribute__((visibility("default"))) int ggml_backend_sched_graph_compute_async(void* scheduler,
                                                                                             void* graph) {
  static Graphs graphs;
  static const auto compute = reinterpret_cast<int (*)(void*, void*)>(dlsym(RTLD_NEXT, __func__));
  return graphs.skips_next() ? 0 : compute(scheduler, graph);
}
