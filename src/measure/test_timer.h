#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/engine.h"
#include "measure/bench.h"

namespace benthic {

struct Timing {
  double seconds = 0;
  bool cached = false;  // the depth was restored, not computed for this repetition
};

// Times tests of random tokens on an engine. It computes each depth once, by extending the nearest shallower one,
// and starts every repetition from the saved state.
class TestTimer {
 public:
  using Report = std::function<void(std::string_view line)>;

  TestTimer(Engine& engine, int vocabulary_size, Report report);

  // Makes sure that the test's depth is saved, once for each of its sequences.
  void prepare(const BenchTest& test);
  // One repetition. `on_start` runs when the depth has been restored, just before the clock starts.
  Timing time(const BenchTest& test, const std::function<void()>& on_start = {});
  // Frees every saved depth but this one.
  void keep_only(int depth);
  // Makes every restore fail, as when the engine has had to take the memory back.
  void lose_depths();

 private:
  std::optional<double> try_to_time(const BenchTest& test, const std::function<void()>& on_start);
  SavedState compute(int depth);
  void forget(int depth);
  std::vector<Token> depth_tokens(int depth) const;
  Token random_token(uint64_t counter) const;

  Engine& engine_;
  int vocabulary_size_;
  Report report_;
  std::map<int, std::vector<SavedState>> saved_;  // by depth, then by sequence
  uint64_t next_draw_ = uint64_t{1} << 32;        // past the counters of depth_tokens
};

}  // namespace benthic
