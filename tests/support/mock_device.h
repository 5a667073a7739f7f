#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "base/error.h"
#include "compute/cpu/cpu_backend.h"
#include "compute/failure.h"
#include "support/deferring_backend.h"

namespace benthic {

// A GPU's ways, on the CPU: it defers its work, can fail, and can have arithmetic of its own.
class MockDevice final : public DeferringBackend {
 public:
  MockDevice() : DeferringBackend(make_cpu_backend({.threads = 1})) {}

  // Norms, activations and sums come out a little larger than on the CPU.
  bool is_skewed = false;
  // Counts down with each call that moves memory or waits. The one that reaches 0 throws, and all the work that was
  // waiting is lost. With ErrorKind::io, every later call throws too.
  int calls_to_failure = 0;
  ErrorKind failure = ErrorKind::out_of_memory;

  int waits = 0;
  size_t bytes_downloaded = 0;
  std::set<std::string> matrices;

  std::string identity() const override { return "mock"; }
  std::unique_ptr<Matrix> load_matrix(const Tensor& tensor, Placement placement) override {
    matrices.insert(tensor.name);
    return DeferringBackend::load_matrix(tensor, placement);
  }
  void finish() override {
    may_fail();
    ++waits;
    DeferringBackend::finish();
  }
  void upload(Buffer& to, size_t offset, std::span<const std::byte> bytes) override {
    may_fail();
    DeferringBackend::upload(to, offset, bytes);
  }
  void download(const Buffer& from, size_t offset, std::span<std::byte> out) override {
    may_fail();
    bytes_downloaded += out.size();
    DeferringBackend::download(from, offset, out);
  }
  void copy_bytes(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset, size_t bytes) override {
    may_fail();
    DeferringBackend::copy_bytes(from, from_offset, to, to_offset, bytes);
  }
  void zero_bytes(Buffer& buffer, size_t offset, size_t bytes) override {
    may_fail();
    DeferringBackend::zero_bytes(buffer, offset, bytes);
  }
  void discard(Buffer& buffer, size_t offset, size_t bytes) override {
    may_fail();
    DeferringBackend::discard(buffer, offset, bytes);
  }
  void commit(std::span<const int> kept) override {
    may_fail();
    DeferringBackend::commit(kept);
  }

  void rms_norm(Rows in, Rows weight, int group, float epsilon, Rows out) override {
    DeferringBackend::rms_norm(in, weight, group, epsilon, out);
    skew(out);
  }
  void add(Rows left, Rows right, Rows out) override {
    DeferringBackend::add(left, right, out);
    skew(out);
  }
  void activate(Activation activation, Rows gate, Rows values, Rows out) override {
    DeferringBackend::activate(activation, gate, values, out);
    skew(out);
  }
  void inject_streams(Rows update, Rows gate, Rows streams) override {
    DeferringBackend::inject_streams(update, gate, streams);
    skew(streams);
  }

 private:
  void skew(Rows rows) {
    if (is_skewed) scale(rows, 1.001F, rows);
  }

  void may_fail() {
    if (!is_lost_ && (calls_to_failure == 0 || --calls_to_failure > 0)) return;
    is_lost_ = failure == ErrorKind::io;
    drop_waiting_ops();
    throw DeviceError(failure, "the mock device failed");
  }

  bool is_lost_ = false;
};

}  // namespace benthic
