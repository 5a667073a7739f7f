// check_sparse_depth MODEL DEPTH [THREADS]
// Computes DEPTH random tokens and decodes four more. For each of those it compares the first sparse layer's selection
// and attention with a naive reference, which is given the same inputs and keeps its own keys and values.

#include <fmt/core.h>

#include <optional>
#include <string>

#include "base/error.h"
#include "compute/cpu/cpu_backend.h"
#include "models/registry.h"
#include "support/deferring_backend.h"
#include "support/model_runner.h"
#include "support/sparse_reference.h"

namespace benthic {
namespace {

constexpr int kChunk = 512;
constexpr int kChecked = 4;  // one at each place in a block

// Rows that have been copied to the host.
template <class Value>
struct Copy {
  void fetch(Backend& backend, const Rows& from) {
    rows = from;
    values.resize(static_cast<size_t>(from.count - 1) * from.stride + from.width);
    backend.download(*from.buffer, from.offset * sizeof(float), std::as_writable_bytes(std::span(values)));
  }
  std::span<const Value> row(int index) const {
    return std::span(values).subspan(static_cast<size_t>(index) * rows.stride, rows.width);
  }

  Rows rows;
  std::vector<Value> values;
};

class Watcher final : public DeferringBackend {
 public:
  using DeferringBackend::DeferringBackend;

  void store_index_keys(const IndexKeys& op) override {
    DeferringBackend::store_index_keys(op);
    if (!store_) store_ = op.store;
    if (!is_watched(op.store)) return;
    epsilon_ = op.epsilon;
    raw_keys_.fetch(*this, op.raw_keys);
    norm_weight_.fetch(*this, op.norm_weight);
    angles_.fetch(*this, op.angles);
  }
  void select_blocks(Rows queries, const KvStore& store, Rows selection) override {
    DeferringBackend::select_blocks(queries, store, selection);
    if (is_watched(store)) index_queries_.fetch(*this, queries);
  }
  void store_kv(Rows keys, Rows values, const KvStore& store) override {
    DeferringBackend::store_kv(keys, values, store);
    if (!is_watched(store)) return;
    keys_.fetch(*this, keys);
    values_.fetch(*this, values);
  }
  void attend(const Attention& op) override {
    if (is_watched(op.store)) queries_.fetch(*this, op.queries);
    DeferringBackend::attend(op);
    if (!is_watched(op.store)) return;
    scale_ = op.scale;
    selection_.fetch(*this, op.selection);
    attended_.fetch(*this, op.out);
  }

  // Adds the tokens of the step that has just finished to the reference's own state.
  void absorb_step() {
    if (!store_) fail(ErrorKind::invalid_argument, "the model has no sparse attention");
    const KvShape& shape = store_->shape;
    for (int row = 0; row < keys_.rows.count; ++row) {
      for (const float value : keys_.row(row)) all_keys_.push_back(float_to_half(value));
      for (const float value : values_.row(row)) all_values_.push_back(float_to_half(value));
      for (const float value : raw_keys_.row(row)) unpooled_.push_back(value);
      if (std::ssize(unpooled_) < shape.block_tokens * shape.index_size) continue;
      reference::append_index_key(unpooled_.data(), shape.index_size, shape.block_tokens, norm_weight_.row(0), epsilon_,
                                  angles_.row(row), index_keys_);
      unpooled_.clear();
    }
  }

  // For a step of the one token `index`.
  void report(int index) const {
    const KvShape& shape = store_->shape;
    const int blocks = (index + 1) / shape.block_tokens;
    const std::span<const int32_t> chosen = selection_.row(0).first(std::min(blocks, selection_.rows.width));
    const double selection_error = reference::selection_error(
        reference::block_scores(index_queries_.row(0), index_keys_, shape.index_size, blocks), chosen);

    const std::vector<int> tokens = reference::seen_tokens(chosen, shape.block_tokens, index);
    std::vector<std::vector<float>> held;
    const auto rows_of = [&](const std::vector<uint16_t>& halves) {
      std::vector<const float*> rows;
      for (const size_t token : tokens) {
        std::vector<float>& row = held.emplace_back(keys_.rows.width);
        for (size_t at = 0; at < row.size(); ++at) row[at] = half_to_float(halves[token * row.size() + at]);
        rows.push_back(row.data());
      }
      return rows;
    };
    const std::vector<double> expected =
        reference::attention(queries_.row(0), shape, scale_, rows_of(all_keys_), rows_of(all_values_));
    fmt::print("token={} blocks={} chosen={} selection_error={:.1e} attention_error={:.1e}\n", index, blocks,
               chosen.size(), selection_error, reference::relative_error(attended_.row(0), expected));
  }

 private:
  bool is_watched(const KvStore& store) const { return store_ && store.offset == store_->offset; }

  std::optional<KvStore> store_;
  float epsilon_ = 0;
  float scale_ = 0;
  Copy<float> raw_keys_;
  Copy<float> norm_weight_;
  Copy<float> angles_;
  Copy<float> index_queries_;
  Copy<float> keys_;
  Copy<float> values_;
  Copy<float> queries_;
  Copy<int32_t> selection_;
  Copy<float> attended_;
  std::vector<uint16_t> all_keys_;
  std::vector<uint16_t> all_values_;
  std::vector<float> unpooled_;
  std::vector<float> index_keys_;
};

void check(const std::string& path, int depth, int threads) {
  Watcher backend(make_cpu_backend({.threads = threads}));
  const std::unique_ptr<Model> model = load_model(open_checkpoint(path), backend);
  std::vector<Token> tokens(depth + kChecked);
  uint64_t counter = 0;
  for (Token& token : tokens) token = static_cast<Token>(mix_bits(++counter) % model->facts().vocabulary_size);

  ModelRunner runner(*model, backend, depth + kChecked);
  for (int start = 0; start < depth; start += kChunk) {
    runner.step({runner.run(0, tokens, start, std::min(kChunk, depth - start), 0)});
    backend.absorb_step();
  }
  for (int index = depth; index < depth + kChecked; ++index) {
    runner.step({runner.run(0, tokens, index, 1, 1)});
    backend.absorb_step();
    backend.report(index);
  }
}

}  // namespace
}  // namespace benthic

int main(int count, char** arguments) try {
  if (count < 3 || std::stoi(arguments[2]) < 0) {
    fmt::print(stderr, "usage: check_sparse_depth MODEL DEPTH [THREADS]\n");
    return 2;
  }
  benthic::check(arguments[1], std::stoi(arguments[2]), count > 3 ? std::stoi(arguments[3]) : 0);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
