#include <gtest/gtest.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <thread>
#include <vector>

#include "base/ascii.h"
#include "base/file.h"
#include "base/half.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/region.h"
#include "base/system.h"
#include "base/thread_pool.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace benthic {
namespace {

TEST(Ascii, OnlyItsLettersChangeCase) {
  EXPECT_EQ(lower_case("@AZ[`az{ É"), "@az[`az{ É");
  EXPECT_EQ(upper_case("@AZ[`az{ é"), "@AZ[`AZ{ é");
}

std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

TEST(Half, EveryFiniteValueFollowsTheStandardsFormulaAndRoundTrips) {
  for (int bits = 0; bits < 0x7c00; ++bits) {
    const int exponent = bits >> 10;
    const float value = exponent == 0 ? std::ldexp(bits, -24) : std::ldexp(1024 + (bits & 1023), exponent - 25);
    ASSERT_EQ(half_to_float(bits), value);
    ASSERT_EQ(float_to_half(-value), bits | 0x8000);
  }
}

TEST(Half, TiesRoundToEven) {
  for (int bits = 0; bits < 0x7bff; ++bits) {
    ASSERT_EQ(float_to_half((half_to_float(bits) + half_to_float(bits + 1)) / 2), bits + (bits & 1));
  }
  EXPECT_EQ(float_to_half(65520.0F), 0x7c00);
  EXPECT_EQ(float_to_bfloat(1.00390625F), 0x3f80);
  EXPECT_EQ(float_to_bfloat(1.01171875F), 0x3f82);
}

TEST(Hash, MatchesXxh3sPublishedValueAndDoesNotDependOnPieces) {
  EXPECT_EQ(hash_bytes({}).hex(), "99aa06d3014798d86001c324468d497f");
  EXPECT_EQ(Hasher().add_bytes(bytes_of("ab")).add_bytes(bytes_of("c")).finish(), hash_bytes(bytes_of("abc")));
  EXPECT_NE(Hasher().add_text("ab").add_text("c").finish(), Hasher().add_text("a").add_text("bc").finish());
}

TEST(AtomicFile, AppearsOnlyWhenCommitted) {
  const TemporaryFolder folder;
  AtomicFile(folder / "dropped").write(bytes_of("half"));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  AtomicFile file(folder / "kept");
  file.write(bytes_of("whole"));
  EXPECT_FALSE(std::filesystem::exists(folder / "kept"));
  file.commit();
  EXPECT_EQ(read_file(folder / "kept"), "whole");
}

TEST(InputFile, NamesWhatIsWrong) {
  const TemporaryFolder folder;
  EXPECT_NE(error_of([&] { InputFile file(folder / "absent"); }).find("absent: No such file"), std::string::npos);
  EXPECT_NE(error_of([&] { InputFile file(folder.path()); }).find("not a regular file"), std::string::npos);
  AtomicFile(folder / "empty").commit();
  std::byte byte{};
  EXPECT_NE(error_of([&] { InputFile(folder / "empty").read(0, {&byte, 1}); }).find("truncated"), std::string::npos);
}

TEST(Region, DiscardingLeavesTheNeighboursAlone) {
  Region region(5 << 20);
  std::fill_n(region.data(), region.size(), std::byte{7});
  region.discard(100, 3 << 20);
  EXPECT_EQ(region.data()[99], std::byte{7});
  EXPECT_EQ(region.data()[100 + (3 << 20)], std::byte{7});
}

TEST(System, CoresFollowTheAffinityMask) {
  int cores = 0;
  std::thread([&cores] {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    sched_setaffinity(0, sizeof mask, &mask);
    cores = usable_cores();
  }).join();
  EXPECT_EQ(cores, 1);
}

TEST(Log, BytesAreWrittenInBinaryUnits) {
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_bytes(3ULL << 29), "1.5 GiB");
}

TEST(ThreadPool, RunsEveryTaskOnce) {
  ThreadPool pool(5);
  for (int count = 0; count < 300; ++count) {
    std::vector<std::atomic<int>> calls(count);
    pool.run(count, [&](int index, int thread) { calls[index] += thread < pool.size() ? 1 : 100; });
    for (const auto& made : calls) ASSERT_EQ(made, 1);
  }
}

// With the tasks dealt out beforehand, this would never end.
TEST(ThreadPool, GivesAStalledThreadsShareToTheOthers) {
  constexpr int kTasks = 100;
  ThreadPool pool(3);
  std::atomic<int> done = 0;
  std::vector<int> threads(kTasks);
  pool.run(kTasks, [&](int index, int thread) {
    while (index == 0 && done < kTasks - 1) std::this_thread::yield();
    threads[index] = thread;
    ++done;
  });
  EXPECT_EQ(std::ranges::count(threads, threads[0]), 1);
}

TEST(ThreadPool, HandsAnExceptionToTheCallerAndGoesOn) {
  ThreadPool pool(3);
  const auto task = [](int index, int) {
    if (index == 7) fail(ErrorKind::io, "task {}", index);
  };
  EXPECT_EQ(error_of([&] { pool.run(20, task); }), "task 7");
  EXPECT_EQ(error_of([&] { pool.run(7, task); }), "no error");
}

}  // namespace
}  // namespace benthic
