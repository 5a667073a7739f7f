#pragma once

#include <functional>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "base/error.h"
#include "compute/backend.h"

namespace benthic {

// Runs nothing until finish(), as a GPU may. Code that reads a result early, or lets an argument die, goes wrong on it.
// It aborts if it is given another back end's buffer.
class DeferringBackend : public Backend {
 public:
  explicit DeferringBackend(std::unique_ptr<Backend> inner) : inner_(std::move(inner)) {}

  size_t waiting_ops() const { return queue_.size(); }

  std::string description() const override { return inner_->description() + ", deferred"; }
  std::string identity() const override { return inner_->identity(); }
  int threads() const override { return inner_->threads(); }
  std::unique_ptr<Buffer> allocate(size_t bytes) override { return own(inner_->allocate(bytes)); }
  std::unique_ptr<Buffer> allocate_pool(size_t unit_bytes, size_t units, std::span<const LayerPart> parts) override {
    return own(inner_->allocate_pool(unit_bytes, units, parts));
  }
  std::unique_ptr<Matrix> load_matrix(const Tensor& tensor, Placement placement) override {
    return inner_->load_matrix(tensor, placement);
  }
  size_t matrix_bytes(const Tensor& tensor, Placement placement) const override {
    return inner_->matrix_bytes(tensor, placement);
  }
  size_t page_bytes(const KvShape& shape) const override { return inner_->page_bytes(shape); }
  void start_profile() override { inner_->start_profile(); }
  std::vector<OpTime> stop_profile() override { return inner_->stop_profile(); }

  void finish() override {
    for (const auto& op : std::exchange(queue_, {})) op();
    inner_->finish();
  }

  void upload(Buffer& to, size_t offset, std::span<const std::byte> bytes) override {
    defer(&Backend::upload, std::ref(to), offset, copy_of(bytes));
  }
  void download(const Buffer& from, size_t offset, std::span<std::byte> out) override {
    defer(&Backend::download, std::cref(from), offset, out);
  }
  void copy_bytes(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset, size_t bytes) override {
    defer(&Backend::copy_bytes, std::cref(from), from_offset, std::ref(to), to_offset, bytes);
  }
  void zero_bytes(Buffer& buffer, size_t offset, size_t bytes) override {
    defer(&Backend::zero_bytes, std::ref(buffer), offset, bytes);
  }
  void discard(Buffer& buffer, size_t offset, size_t bytes) override {
    defer(&Backend::discard, std::ref(buffer), offset, bytes);
  }
  void fill_random(const KvStore& store, std::span<const int32_t> pages, uint64_t seed) override {
    defer(&Backend::fill_random, store, copy_of(pages), seed);
  }

  void begin_step(std::span<const Run> runs) override {
    std::vector<std::vector<std::vector<int32_t>>> tables;
    for (const Run& run : runs) {
      tables.emplace_back();
      for (const std::span<const int32_t> table : run.pages) tables.back().push_back(copy_of(table));
    }
    queue_.emplace_back([this, copies = copy_of(runs), tables = std::move(tables)]() mutable {
      std::vector<std::vector<std::span<const int32_t>>> views(copies.size());
      for (size_t index = 0; index < copies.size(); ++index) {
        views[index].assign(tables[index].begin(), tables[index].end());
        copies[index].pages = views[index];
      }
      inner_->begin_step(copies);
    });
  }
  void commit(std::span<const int> kept) override { defer(&Backend::commit, copy_of(kept)); }

  using Backend::matmul;
  void matmul(Rows in, std::span<const Product> products) override {
    check(in);
    for (const Product& product : products) check(product.out);
    queue_.emplace_back([this, in, copies = copy_of(products)] { inner_->matmul(in, copies); });
  }
  void mix_experts(const Mixture& op) override { defer(&Backend::mix_experts, op); }
  void rms_norm(Rows in, Rows weight, int group, float epsilon, Rows out) override {
    defer(&Backend::rms_norm, in, weight, group, epsilon, out);
  }
  void layer_norm(Rows in, Rows weight, Rows bias, float epsilon, Rows out) override {
    defer(&Backend::layer_norm, in, weight, bias, epsilon, out);
  }
  void rope(Rows rows, int head_size, Rows angles, RopePairs pairs) override {
    defer(&Backend::rope, rows, head_size, angles, pairs);
  }
  void copy(Rows in, Rows out) override { defer(&Backend::copy, in, out); }
  void add(Rows left, Rows right, Rows out) override { defer(&Backend::add, left, right, out); }
  void scale(Rows in, float factor, Rows out) override { defer(&Backend::scale, in, factor, out); }
  void activate(Activation activation, Rows gate, Rows values, Rows out) override {
    defer(&Backend::activate, activation, gate, values, out);
  }
  void store_kv(Rows keys, Rows values, const KvStore& store) override {
    defer(&Backend::store_kv, keys, values, store);
  }
  void attend(const Attention& op) override { defer(&Backend::attend, op); }
  void store_index_keys(const IndexKeys& op) override { defer(&Backend::store_index_keys, op); }
  void select_blocks(Rows queries, const KvStore& store, Rows selection) override {
    defer(&Backend::select_blocks, queries, store, selection);
  }
  void convolve(const Convolution& op) override { defer(&Backend::convolve, op); }
  void delta_net(const DeltaNet& op) override { defer(&Backend::delta_net, op); }
  void mix_streams(Rows streams, Rows gate, Rows out) override { defer(&Backend::mix_streams, streams, gate, out); }
  void inject_streams(Rows update, Rows gate, Rows streams) override {
    defer(&Backend::inject_streams, update, gate, streams);
  }
  void match_streams(Rows keys, Rows queries, Rows values, Rows out) override {
    defer(&Backend::match_streams, keys, queries, values, out);
  }

 protected:
  void drop_waiting_ops() { queue_.clear(); }

 private:
  std::unique_ptr<Buffer> own(std::unique_ptr<Buffer> buffer) {
    buffers_.insert(buffer.get());
    return buffer;
  }

  template <class Argument>
  void check(const Argument& argument) const {
    if constexpr (std::is_convertible_v<Argument, const Buffer&>) {
      BENTHIC_CHECK(buffers_.contains(&argument.get()));
    }
    if constexpr (requires { argument.buffer; }) BENTHIC_CHECK(!argument || buffers_.contains(argument.buffer));
    if constexpr (requires { argument.pool; }) BENTHIC_CHECK(buffers_.contains(argument.pool));
    if constexpr (requires { argument.out; }) check(argument.out);
    if constexpr (requires { argument.store; }) check(argument.store);
    if constexpr (requires { argument.history; }) check(argument.history);
  }

  template <class Item>
  static std::vector<Item> copy_of(std::span<const Item> items) {
    return {items.begin(), items.end()};
  }

  template <class Method, class... Arguments>
  void defer(Method method, Arguments... arguments) {
    (check(arguments), ...);
    queue_.emplace_back([this, method, arguments...] { (inner_.get()->*method)(arguments...); });
  }

  std::unique_ptr<Backend> inner_;
  std::set<const Buffer*> buffers_;
  std::vector<std::function<void()>> queue_;
};

}  // namespace benthic
