#include "compute/vulkan/vulkan_backend.h"

#include "base/error.h"
#include "base/hash.h"
#include "compute/failure.h"
#include "compute/kv_shapes.h"
#include "compute/op_times.h"
#include "compute/vulkan/attention.h"
#include "compute/vulkan/experts.h"
#include "compute/vulkan/indexer.h"
#include "compute/vulkan/matmul.h"
#include "compute/vulkan/pages.h"
#include "compute/vulkan/profiler.h"
#include "compute/vulkan/row_ops.h"
#include "compute/vulkan/shaders.h"

namespace benthic {
namespace vulkan {
namespace {

// Another version of glslc may order the arithmetic in another way.
Hash hash_shaders() {
  Hasher hasher;
  for (const Shader& shader : all_shaders()) hasher.add_bytes(std::as_bytes(shader.compiled));
  return hasher.finish();
}

class VulkanBackend final : public Backend {
 public:
  explicit VulkanBackend(const VulkanOptions& options) : context_(options), loader_(context_, options.threads) {}

  std::string description() const override { return fmt::format("Vulkan ({})", context_.device.facts.summary.name); }
  std::string identity() const override {
    return fmt::format("vulkan {}, shaders {}", context_.device.facts.identity, hash_shaders().hex());
  }
  int threads() const override { return loader_.threads(); }

  std::unique_ptr<Buffer> allocate(size_t bytes) override { return std::make_unique<DeviceBuffer>(bytes, 1); }
  std::unique_ptr<Buffer> allocate_pool(size_t unit_bytes, size_t units, std::span<const LayerPart>) override {
    return std::make_unique<DeviceBuffer>(unit_bytes, units);
  }
  std::unique_ptr<Matrix> load_matrix(const Tensor& tensor, Placement /*placement*/) override {
    return guarded([&] { return loader_.load(tensor); });
  }
  size_t matrix_bytes(const Tensor& tensor, Placement /*placement*/) const override {
    return MatrixLoader::bytes_needed(tensor);
  }
  size_t page_bytes(const KvShape& shape) const override { return vulkan::page_bytes(shape); }

  void upload(Buffer& to, size_t offset, std::span<const std::byte> bytes) override {
    if (bytes.empty()) return;
    guarded([&] { commands_.upload(context_.place_of(to, offset, bytes.size()), bytes); });
  }
  void download(const Buffer& from, size_t offset, std::span<std::byte> out) override {
    if (out.empty()) return;
    guarded([&] { commands_.download(context_.place_of(from, offset, out.size()), out); });
  }
  void copy_bytes(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset, size_t bytes) override {
    if (bytes == 0) return;
    guarded([&] {
      commands_.copy(context_.place_of(from, from_offset, bytes), context_.place_of(to, to_offset, bytes), bytes);
    });
  }
  void zero_bytes(Buffer& buffer, size_t offset, size_t bytes) override {
    if (bytes == 0) return;
    guarded([&] { commands_.zero(context_.place_of(buffer, offset, bytes), bytes); });
  }
  void discard(Buffer& buffer, size_t offset, size_t bytes) override { context_.discard(buffer, offset, bytes); }
  void fill_random(const KvStore& store, std::span<const int32_t> pages, uint64_t seed) override {
    run("fill_random", [&] { vulkan::fill_random(context_, store, pages, seed); });
  }

  void begin_step(std::span<const Run> runs) override {
    context_.begin_step(runs);
    recurrence_.begin_step();
  }
  void commit(std::span<const int> kept) override {
    run("commit", [&] { recurrence_.commit(kept); });
  }
  void finish() override {
    guarded([&] { context_.finish(); });
  }

  void matmul(Rows in, std::span<const Product> products) override {
    run("matmul", [&] { vulkan::matmul(context_, in, products); }, describe(in, products));
  }
  void mix_experts(const Mixture& op) override {
    run("mix_experts", [&] { vulkan::mix_experts(context_, op); }, type_info(on_device(op.gate).type).name);
  }

  void rms_norm(Rows in, Rows weight, int group, float epsilon, Rows out) override {
    run("rms_norm", [&] { normalise(context_, in, weight, {}, group, epsilon, out); });
  }
  void layer_norm(Rows in, Rows weight, Rows bias, float epsilon, Rows out) override {
    run("layer_norm", [&] { normalise(context_, in, weight, bias, in.width, epsilon, out); });
  }
  void rope(Rows rows, int head_size, Rows angles, RopePairs pairs) override {
    run("rope", [&] { vulkan::rope(context_, rows, head_size, angles, pairs); });
  }
  void copy(Rows in, Rows out) override {
    run("copy", [&] { vulkan::copy(context_, context_.rows_of(in), context_.rows_of(out), out.count); });
  }
  void add(Rows left, Rows right, Rows out) override {
    run("add", [&] { vulkan::add(context_, left, right, out); });
  }
  void scale(Rows in, float factor, Rows out) override {
    run("scale", [&] { vulkan::scale(context_, in, factor, out); });
  }
  void activate(Activation activation, Rows gate, Rows values, Rows out) override {
    run("activate", [&] {
      vulkan::activate(context_, activation, context_.rows_of(gate), context_.rows_of(values), context_.rows_of(out),
                       out.count);
    });
  }

  void store_kv(Rows keys, Rows values, const KvStore& store) override {
    run("store_kv", [&] { vulkan::store_kv(context_, keys, values, store); }, kv_type_name(store.shape.type));
  }
  void attend(const Attention& op) override {
    run("attend", [&] { vulkan::attend(context_, op); }, kv_type_name(op.store.shape.type));
  }
  void store_index_keys(const IndexKeys& op) override {
    run("store_index_keys", [&] { vulkan::store_index_keys(context_, recurrence_, op); });
  }
  void select_blocks(Rows queries, const KvStore& store, Rows selection) override {
    run("select_blocks", [&] { vulkan::select_blocks(context_, queries, store, selection); });
  }

  void convolve(const Convolution& op) override {
    run("convolve", [&] { recurrence_.convolve(op); });
  }
  void delta_net(const DeltaNet& op) override {
    run("delta_net", [&] { recurrence_.delta_net(op); });
  }

  void mix_streams(Rows streams, Rows gate, Rows out) override {
    run("mix_streams", [&] { vulkan::mix_streams(context_, streams, gate, out); });
  }
  void inject_streams(Rows update, Rows gate, Rows streams) override {
    run("inject_streams", [&] { vulkan::inject_streams(context_, update, gate, streams); });
  }
  void match_streams(Rows keys, Rows queries, Rows values, Rows out) override {
    run("match_streams", [&] { vulkan::match_streams(context_, keys, queries, values, out); });
  }

  void start_profile() override {
    guarded([&] { profiler_.start(); });
  }
  std::vector<OpTime> stop_profile() override {
    return guarded([&] { return profiler_.stop(); });
  }

 private:
  // An exception leaves nothing waiting, since the caller's memory is about to go.
  template <class Body>
  std::invoke_result_t<Body> guarded(const Body& body) {
    try {
      return body();
    } catch (const Error& error) {
      abandon();
      throw DeviceError(error.kind(), error.what());
    } catch (const std::bad_alloc&) {
      abandon();
      throw DeviceError(ErrorKind::out_of_memory, "the host ran out of memory while it prepared work for the device");
    }
  }

  void abandon() {
    commands_.abandon();
    profiler_.drop_waiting();
    recurrence_.begin_step();
    context_.end_op();
  }

  // `variant` says which kernel runs, such as the weights' type.
  template <class Body>
  void run(std::string_view op, const Body& body, std::string_view variant = "") {
    guarded([&] {
      profiler_.begin_op();
      body();
      profiler_.end_op(op, variant);
      context_.end_op();
    });
  }

  // Such as "Q4_K 1024x3072", for the profile.
  std::string describe(const Rows& in, std::span<const Product> products) const {
    return profiler_.running() ? product_variant(on_device(products.front().matrix).type, in, products) : "";
  }

  Context context_;
  Commands& commands_ = context_.commands;
  MatrixLoader loader_;
  Recurrence recurrence_{context_};
  Profiler profiler_{context_};
};

}  // namespace
}  // namespace vulkan

std::unique_ptr<Backend> make_vulkan_backend(const VulkanOptions& options) {
  return std::make_unique<vulkan::VulkanBackend>(options);
}

}  // namespace benthic
