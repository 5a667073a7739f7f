#include "compute/split/split_backend.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/error.h"
#include "compute/failure.h"
#include "compute/split/buffers.h"

namespace benthic {
namespace split {
namespace {

struct PlacedMatrix final : Matrix {
  PlacedMatrix(Side where, std::unique_ptr<Matrix> matrix) : Matrix(*matrix), side(where), real(std::move(matrix)) {}

  Side side;
  std::unique_ptr<Matrix> real;
};

const PlacedMatrix& placed(const Matrix* matrix) { return *static_cast<const PlacedMatrix*>(matrix); }
MirroredBuffer& mirrored(const Rows& rows) { return static_cast<MirroredBuffer&>(*rows.buffer); }
SplitBuffer& split_buffer(Buffer& buffer) { return static_cast<SplitBuffer&>(buffer); }
const SplitBuffer& split_buffer(const Buffer& buffer) { return static_cast<const SplitBuffer&>(buffer); }

// Points a store at the real pool that has its layer, and returns that pool's side.
Side localize(Buffer*& pool, size_t& unit_bytes, size_t& offset) {
  const auto* striped = dynamic_cast<const StripedPool*>(pool);
  BENTHIC_CHECK(striped != nullptr);
  const StripedPool::Place place = striped->place_of(offset);
  pool = place.pool;
  unit_bytes = place.unit_bytes;
  offset = place.offset;
  return place.side;
}

Side localize(KvStore& store) { return localize(store.pool, store.page_bytes, store.offset); }
Side localize(StateStore& store) { return localize(store.pool, store.slot_bytes, store.offset); }

class SplitBackend final : public Backend {
 public:
  SplitBackend(Backend& device, Backend& cpu, const Split& split)
      : split_{split.cpu_layers, std::max(split.cpu_layers, split.cpu_expert_layers)},
        sides_{{&cpu, &device}, split.cpu_layers > 0 ? kCpu : kDevice} {}

  std::string description() const override {
    const auto layers = [](int count) { return fmt::format("{} layer{}", count, count == 1 ? "" : "s"); };
    std::string share = split_.cpu_layers > 0 ? layers(split_.cpu_layers) : "";
    if (const int more = split_.cpu_expert_layers - split_.cpu_layers; more > 0) {
      share += share.empty() ? "the experts of " + layers(more) : fmt::format(" and the experts of {} more", more);
    }
    return fmt::format("{}, with {} on the {}", on(kDevice).description(), share, on(kCpu).description());
  }
  std::string identity() const override {
    return fmt::format("{}; {} layers and {} layers' experts on {}", on(kDevice).identity(), split_.cpu_layers,
                       split_.cpu_expert_layers, on(kCpu).identity());
  }
  int threads() const override { return on(kCpu).threads(); }

  std::unique_ptr<Buffer> allocate(size_t bytes) override { return std::make_unique<MirroredBuffer>(sides_, bytes); }
  std::unique_ptr<Buffer> allocate_pool(size_t unit_bytes, size_t units, std::span<const LayerPart> parts) override {
    return guarded([&] { return std::make_unique<StripedPool>(sides_, unit_bytes, units, parts, split_.cpu_layers); });
  }
  std::unique_ptr<Matrix> load_matrix(const Tensor& tensor, Placement placement) override {
    const Side side = side_of(tensor);
    return guarded([&] {
      return std::make_unique<PlacedMatrix>(side, on(side).load_matrix(tensor, placement_on(side, placement)));
    });
  }
  size_t matrix_bytes(const Tensor& tensor, Placement placement) const override {
    const Side side = side_of(tensor);
    return on(side).matrix_bytes(tensor, placement_on(side, placement));
  }
  size_t page_bytes(const KvShape& shape) const override {
    return std::max(on(kCpu).page_bytes(shape), on(kDevice).page_bytes(shape));
  }

  void upload(Buffer& to, size_t offset, std::span<const std::byte> bytes) override {
    guarded([&] {
      for (const Piece& piece : split_buffer(to).claim(offset, bytes.size(), kCpu)) {
        on(piece.side).upload(*piece.buffer, piece.offset, bytes.first(piece.bytes));
        bytes = bytes.subspan(piece.bytes);
      }
    });
  }
  void download(const Buffer& from, size_t offset, std::span<std::byte> out) override {
    guarded([&] {
      for (const Piece& piece : split_buffer(from).locate(offset, out.size())) {
        on(piece.side).download(*piece.buffer, piece.offset, out.first(piece.bytes));
        out = out.subspan(piece.bytes);
      }
    });
  }
  void copy_bytes(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset, size_t bytes) override {
    guarded([&] {
      for (Piece source : split_buffer(from).locate(from_offset, bytes)) {
        for (const Piece& target : split_buffer(to).claim(to_offset, source.bytes, source.side)) {
          copy_piece(source, target);
          source.offset += target.bytes;
        }
        to_offset += source.bytes;
      }
    });
  }
  void zero_bytes(Buffer& buffer, size_t offset, size_t bytes) override {
    guarded([&] {
      for (const Piece& piece : split_buffer(buffer).claim(offset, bytes, kCpu)) {
        on(piece.side).zero_bytes(*piece.buffer, piece.offset, piece.bytes);
      }
    });
  }
  void discard(Buffer& buffer, size_t offset, size_t bytes) override {
    guarded([&] {
      for (const Piece& piece : split_buffer(buffer).footprint(offset, bytes)) {
        on(piece.side).discard(*piece.buffer, piece.offset, piece.bytes);
      }
    });
  }
  void fill_random(const KvStore& given, std::span<const int32_t> pages, uint64_t seed) override {
    KvStore store = given;
    run(localize(store), {}, {}, [&](Backend& backend) { backend.fill_random(store, pages, seed); });
  }

  void begin_step(std::span<const Run> runs) override {
    on_both([&](Backend& backend) { backend.begin_step(runs); });
  }
  void commit(std::span<const int> kept) override {
    on_both([&](Backend& backend) { backend.commit(kept); });
  }
  void finish() override {
    on_both([](Backend& backend) { backend.finish(); });
  }

  void matmul(Rows in, std::span<const Product> products) override {
    for (const Side side : kSides) {
      products_.clear();
      outs_.clear();
      for (const Product& product : products) {
        const PlacedMatrix& matrix = placed(product.matrix);
        if (matrix.side == side) products_.push_back({matrix.real.get(), product.out});
      }
      if (products_.empty()) continue;
      for (Product& product : products_) outs_.push_back(&product.out);
      Rows local = in;
      guarded([&] {
        prepare(side, std::array{&local}, outs_);
        on(side).matmul(local, products_);
      });
    }
  }
  void mix_experts(const Mixture& given) override {
    Mixture op = given;
    const Side side = placed(op.gate).side;
    for (const Matrix** matrix : {&op.gate, &op.up, &op.down}) {
      if (*matrix != nullptr) *matrix = placed(*matrix).real.get();
    }
    run(side, {&op.in, &op.router_logits}, {&op.out}, [&](Backend& backend) { backend.mix_experts(op); });
  }

  void rms_norm(Rows in, Rows weight, int group, float epsilon, Rows out) override {
    follow({&in, &weight}, &out, [&](Backend& backend) { backend.rms_norm(in, weight, group, epsilon, out); });
  }
  void layer_norm(Rows in, Rows weight, Rows bias, float epsilon, Rows out) override {
    follow({&in, &weight, &bias}, &out, [&](Backend& backend) { backend.layer_norm(in, weight, bias, epsilon, out); });
  }
  void rope(Rows rows, int head_size, Rows angles, RopePairs pairs) override {
    follow({&rows, &angles}, &rows, [&](Backend& backend) { backend.rope(rows, head_size, angles, pairs); });
  }
  void copy(Rows in, Rows out) override {
    follow({&in}, &out, [&](Backend& backend) { backend.copy(in, out); });
  }
  void add(Rows left, Rows right, Rows out) override {
    follow({&left, &right}, &out, [&](Backend& backend) { backend.add(left, right, out); });
  }
  void scale(Rows in, float factor, Rows out) override {
    follow({&in}, &out, [&](Backend& backend) { backend.scale(in, factor, out); });
  }
  void activate(Activation activation, Rows gate, Rows values, Rows out) override {
    follow({&gate, &values}, &out, [&](Backend& backend) { backend.activate(activation, gate, values, out); });
  }

  void store_kv(Rows keys, Rows values, const KvStore& given) override {
    KvStore store = given;
    run(localize(store), {&keys, &values}, {}, [&](Backend& backend) { backend.store_kv(keys, values, store); });
  }
  void attend(const Attention& given) override {
    Attention op = given;
    run(localize(op.store), {&op.queries, &op.selection}, {&op.out}, [&](Backend& backend) { backend.attend(op); });
  }
  void store_index_keys(const IndexKeys& given) override {
    IndexKeys op = given;
    const Side side = localize(op.store);
    const Side history_side = localize(op.history);
    BENTHIC_CHECK(side == history_side);
    run(side, {&op.raw_keys, &op.norm_weight, &op.angles}, {}, [&](Backend& backend) { backend.store_index_keys(op); });
  }
  void select_blocks(Rows queries, const KvStore& given, Rows selection) override {
    KvStore store = given;
    run(localize(store), {&queries}, {&selection},
        [&](Backend& backend) { backend.select_blocks(queries, store, selection); });
  }

  void convolve(const Convolution& given) override {
    Convolution op = given;
    run(localize(op.history), {&op.in, &op.kernel}, {&op.out}, [&](Backend& backend) { backend.convolve(op); });
  }
  void delta_net(const DeltaNet& given) override {
    DeltaNet op = given;
    run(localize(op.state), {&op.queries, &op.keys, &op.values, &op.alpha, &op.beta, &op.alpha_bias, &op.decay_rate},
        {&op.out}, [&](Backend& backend) { backend.delta_net(op); });
  }

  void mix_streams(Rows streams, Rows gate, Rows out) override {
    follow({&streams, &gate}, &out, [&](Backend& backend) { backend.mix_streams(streams, gate, out); });
  }
  void inject_streams(Rows update, Rows gate, Rows streams) override {
    follow({&update, &gate, &streams}, &streams,
           [&](Backend& backend) { backend.inject_streams(update, gate, streams); });
  }
  void match_streams(Rows keys, Rows queries, Rows values, Rows out) override {
    follow({&keys, &queries, &values}, &out,
           [&](Backend& backend) { backend.match_streams(keys, queries, values, out); });
  }

  void start_profile() override {
    on_both([](Backend& backend) { backend.start_profile(); });
  }
  std::vector<OpTime> stop_profile() override {
    std::vector<OpTime> times;
    on_both([&](Backend& backend) { std::ranges::move(backend.stop_profile(), std::back_inserter(times)); });
    return times;
  }

 private:
  using Operands = std::initializer_list<Rows*>;

  Backend& on(Side side) const { return *sides_.backends[side]; }

  Side side_of(const Tensor& tensor) const {
    const TensorRole role = role_of(tensor.name);
    const int limit = role.is_experts ? split_.cpu_expert_layers : split_.cpu_layers;
    return role.layer && *role.layer < limit ? kCpu : kDevice;
  }

  static Placement placement_on(Side side, Placement asked) { return side == kCpu ? asked : Placement::packed; }

  // When one side throws, the other may still refer to buffers and downloads that the caller is about to free.
  template <class Action>
  std::invoke_result_t<Action> guarded(const Action& action) {
    try {
      return action();
    } catch (...) {
      ++sides_.failures;
      for (const Side side : kSides) finish_quietly(on(side));
      throw;
    }
  }

  template <class Op>
  void on_both(const Op& op) {
    guarded([&] {
      for (const Side side : kSides) op(on(side));
    });
  }

  // `op` sees the operands in that side's own buffers.
  template <class Op>
  void run(Side side, Operands inputs, Operands outputs, const Op& op) {
    guarded([&] {
      prepare(side, inputs, outputs);
      op(on(side));
    });
  }

  // For an op that no weights or state tie to a side. Layers on the device come last, so rows never have to go back.
  template <class Op>
  void follow(Operands inputs, Rows* output, const Op& op) {
    const auto is_from_device = [](const Rows* rows) { return *rows && mirrored(*rows).origin(*rows) == kDevice; };
    run(std::ranges::any_of(inputs, is_from_device) ? kDevice : kCpu, inputs, {output}, op);
  }

  void prepare(Side side, std::span<Rows* const> inputs, std::span<Rows* const> outputs) {
    bring(side, inputs);
    for (Rows* rows : outputs) {
      mirrored(*rows).note_computed(*rows, side);
      if (std::ranges::find(inputs, rows) == inputs.end()) rows->buffer = &mirrored(*rows).copy_on(side);
    }
    for (Rows* rows : inputs) {
      if (*rows) rows->buffer = &mirrored(*rows).copy_on(side);
    }
  }

  // Waits for the other side once, and only if it has something that this one lacks.
  void bring(Side side, std::span<Rows* const> inputs) {
    std::vector<std::pair<MirroredBuffer*, MirroredBuffer::Range>> crossings;
    size_t bytes = 0;
    for (const Rows* rows : inputs) {
      if (!*rows) continue;
      for (const MirroredBuffer::Range& range : mirrored(*rows).stale(*rows, side)) {
        crossings.emplace_back(&mirrored(*rows), range);
        bytes += range.bytes;
      }
    }
    if (crossings.empty()) return;

    const Side source = other_than(side);
    std::byte* next = staging(bytes).data();
    for (const auto& [buffer, range] : crossings) {
      on(source).download(buffer->copy_on(source), range.offset, {next, range.bytes});
      next += range.bytes;
    }
    on(source).finish();
    next = staging_.data();
    for (const auto& [buffer, range] : crossings) {
      on(side).upload(buffer->copy_on(side), range.offset, {next, range.bytes});
      buffer->note_copied(range);
      next += range.bytes;
    }
  }

  // As many bytes as the target has.
  void copy_piece(const Piece& source, const Piece& target) {
    if (source.side == target.side) {
      return on(source.side).copy_bytes(*source.buffer, source.offset, *target.buffer, target.offset, target.bytes);
    }
    const std::span<std::byte> bytes = staging(target.bytes);
    on(source.side).download(*source.buffer, source.offset, bytes);
    on(source.side).finish();
    on(target.side).upload(*target.buffer, target.offset, bytes);
  }

  std::span<std::byte> staging(size_t bytes) {
    if (staging_.size() < bytes) staging_.resize(bytes);
    return {staging_.data(), bytes};
  }

  const Split split_;
  Sides sides_;
  std::vector<std::byte> staging_;
  std::vector<Product> products_;
  std::vector<Rows*> outs_;
};

}  // namespace
}  // namespace split

TensorRole role_of(std::string_view tensor_name) {
  constexpr std::string_view kPrefix = "blk.";
  if (!tensor_name.starts_with(kPrefix)) return {};
  int layer = 0;
  std::from_chars(tensor_name.data() + kPrefix.size(), tensor_name.data() + tensor_name.size(), layer);
  return {layer, tensor_name.ends_with("_exps.weight")};
}

std::unique_ptr<Backend> make_split_backend(Backend& device, Backend& cpu, const Split& split) {
  return std::make_unique<split::SplitBackend>(device, cpu, split);
}

}  // namespace benthic
