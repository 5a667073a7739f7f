#include "compute/cpu/cpu_backend.h"

#include <cstring>

#include "base/error.h"
#include "compute/cpu/block_selector.h"
#include "compute/cpu/dense_attention.h"
#include "compute/cpu/experts.h"
#include "compute/cpu/profiler.h"
#include "compute/cpu/recurrence.h"
#include "compute/cpu/row_ops.h"
#include "compute/cpu/sparse_attention.h"
#include "compute/cpu/sparse_pages.h"
#include "compute/cpu/stream_ops.h"
#include "compute/cpu/tables.h"
#include "compute/kv_shapes.h"
#include "compute/op_times.h"

namespace benthic {
namespace cpu {
namespace {

std::byte* range_of(const Buffer& buffer, size_t offset, size_t bytes) {
  const Region& memory = static_cast<const HostBuffer&>(buffer).memory;
  BENTHIC_CHECK(offset <= memory.size() && bytes <= memory.size() - offset);
  return memory.data() + offset;
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(const KernelTable& table, int threads) : context_(table, threads), profiler_(table.name) {}

  std::string description() const override {
    return fmt::format("CPU ({}, {} thread{})", context_.kernels.name, threads(), threads() == 1 ? "" : "s");
  }
  std::string identity() const override { return "cpu"; }
  int threads() const override { return context_.pool.size(); }

  std::unique_ptr<Buffer> allocate(size_t bytes) override { return std::make_unique<HostBuffer>(bytes); }
  std::unique_ptr<Matrix> load_matrix(const Tensor& tensor, Placement placement) override {
    return loader_.load(tensor, placement);
  }
  size_t matrix_bytes(const Tensor& tensor, Placement placement) const override {
    return MatrixLoader::bytes_needed(tensor, placement);
  }
  size_t page_bytes(const KvShape& shape) const override {
    check_kv_shape(shape);
    return is_sparse(shape) ? sparse_page_bytes(shape) : DenseAttention::page_bytes(shape);
  }

  void upload(Buffer& to, size_t offset, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, range_of(to, offset, bytes.size()));
  }
  void download(const Buffer& from, size_t offset, std::span<std::byte> out) override {
    std::copy_n(range_of(from, offset, out.size()), out.size(), out.data());
  }
  void copy_bytes(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset, size_t bytes) override {
    std::copy_n(range_of(from, from_offset, bytes), bytes, range_of(to, to_offset, bytes));
  }
  void zero_bytes(Buffer& buffer, size_t offset, size_t bytes) override {
    std::fill_n(range_of(buffer, offset, bytes), bytes, std::byte{0});
  }
  void discard(Buffer& buffer, size_t offset, size_t bytes) override {
    static_cast<HostBuffer&>(buffer).memory.discard(offset, bytes);
  }
  void fill_random(const KvStore& store, std::span<const int32_t> pages, uint64_t seed) override {
    is_sparse(store.shape) ? fill_sparse_randomly(context_, store, pages, seed)
                           : dense_.fill_random(store, pages, seed);
  }

  void begin_step(std::span<const Run> runs) override {
    context_.step.assign(runs);
    recurrence_.begin_step();
  }
  void commit(std::span<const int> kept) override {
    profiler_.time("commit", [&] { recurrence_.commit(kept); });
  }
  void finish() override {}

  void matmul(Rows in, std::span<const Product> products) override {
    profiler_.time("matmul", describe(in, products), [&] { multiplier_.multiply(in, products); });
  }
  void mix_experts(const Mixture& op) override {
    profiler_.time("mix_experts", type_info(host(op.gate).type).name, [&] { experts_.mix(op); });
  }

  void rms_norm(Rows in, Rows weight, int group, float epsilon, Rows out) override {
    profiler_.time("rms_norm", [&] { cpu::rms_norm(context_, in, weight, group, epsilon, out); });
  }
  void layer_norm(Rows in, Rows weight, Rows bias, float epsilon, Rows out) override {
    profiler_.time("layer_norm", [&] { cpu::layer_norm(context_, in, weight, bias, epsilon, out); });
  }
  void rope(Rows rows, int head_size, Rows angles, RopePairs pairs) override {
    profiler_.time("rope", [&] { cpu::rope(context_, rows, head_size, angles, pairs); });
  }
  void copy(Rows in, Rows out) override {
    profiler_.time("copy", [&] { cpu::copy(context_, in, out); });
  }
  void add(Rows left, Rows right, Rows out) override {
    profiler_.time("add", [&] { cpu::add(context_, left, right, out); });
  }
  void scale(Rows in, float factor, Rows out) override {
    profiler_.time("scale", [&] { cpu::scale(context_, in, factor, out); });
  }
  void activate(Activation activation, Rows gate, Rows values, Rows out) override {
    profiler_.time("activate", [&] { cpu::activate(context_, activation, gate, values, out); });
  }

  void store_kv(Rows keys, Rows values, const KvStore& store) override {
    profiler_.time("store_kv", kv_type_name(store.shape.type), [&] {
      is_sparse(store.shape) ? store_sparse_kv(context_, keys, values, store) : dense_.store(keys, values, store);
    });
  }
  void attend(const Attention& op) override {
    profiler_.time("attend", kv_type_name(op.store.shape.type),
                   [&] { is_sparse(op.store.shape) ? sparse_.attend(op) : dense_.attend(op); });
  }
  void store_index_keys(const IndexKeys& op) override {
    profiler_.time("store_index_keys", [&] { cpu::store_index_keys(context_, recurrence_, op); });
  }
  void select_blocks(Rows queries, const KvStore& store, Rows selection) override {
    profiler_.time("select_blocks", [&] { selector_.select(queries, store, selection); });
  }

  void convolve(const Convolution& op) override {
    profiler_.time("convolve", [&] { recurrence_.convolve(op); });
  }
  void delta_net(const DeltaNet& op) override {
    profiler_.time("delta_net", [&] { recurrence_.delta_net(op); });
  }

  void mix_streams(Rows streams, Rows gate, Rows out) override {
    profiler_.time("mix_streams", [&] { cpu::mix_streams(context_, streams, gate, out); });
  }
  void inject_streams(Rows update, Rows gate, Rows streams) override {
    profiler_.time("inject_streams", [&] { cpu::inject_streams(context_, update, gate, streams); });
  }
  void match_streams(Rows keys, Rows queries, Rows values, Rows out) override {
    profiler_.time("match_streams", [&] { cpu::match_streams(context_, keys, queries, values, out); });
  }

  void start_profile() override { profiler_.start(); }
  std::vector<OpTime> stop_profile() override { return profiler_.stop(); }

 private:
  // Such as "Q4_K 1024x3072", for the profile.
  std::string describe(const Rows& in, std::span<const Product> products) const {
    return profiler_.running() ? product_variant(host(products.front().matrix).type, in, products) : "";
  }

  Context context_;
  Profiler profiler_;
  MatrixLoader loader_{context_};
  Multiplier multiplier_{context_};
  ExpertMixer experts_{context_, multiplier_};
  DenseAttention dense_{context_};
  SparseAttention sparse_{context_};
  BlockSelector selector_{context_};
  Recurrence recurrence_{context_};
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options) {
  const std::string isa = options.isa.empty() ? environment("BENTHIC_ISA").value_or("") : options.isa;
  return std::make_unique<cpu::CpuBackend>(cpu::choose_table(isa), options.threads);
}

}  // namespace benthic
