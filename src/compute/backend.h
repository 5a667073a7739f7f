#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compute/rows.h"
#include "compute/stores.h"
#include "formats/tensor.h"

namespace benthic {

// Names the arithmetic. Any change to a bit of any op's result, or to the layout of a page, raises it.
inline constexpr int kNumericsVersion = 1;

// A weight matrix, or a stack of them (one per expert), in whatever form its back end likes.
class Matrix {
 public:
  virtual ~Matrix() = default;

  int columns = 0;  // inputs
  int rows = 0;     // outputs, of one expert
  int experts = 1;
};

// Both give the same bits.
enum class Placement {
  packed,  // copied into the order that the kernels read
  mapped,  // left in the file, for models larger than memory
};

enum class Activation { silu, gelu, gelu_tanh, sigmoid };

// Which two values of a head rotate together.
enum class RopePairs { adjacent, halves };

struct Product {
  const Matrix* matrix;
  Rows out;
};

struct Attention {
  Rows queries;  // [tokens, heads * head_size]; query head h reads KV head h / (heads / KV heads)
  KvStore store;
  float scale = 1;
  int window = 0;  // a token sees itself and window - 1 before it; 0 is no limit
  // Dense layers only. If not 0, every token sees exactly this many keys from the first on, later tokens' included.
  int all_keys = 0;
  // Sparse layers only: the result of select_blocks. The unfinished block at the end is always read.
  Rows selection;
  Rows out;
};

// A routed mixture of gated feed-forward experts: softmax, the `used` best, then their weighted sum in order of rank.
struct Mixture {
  Rows in;
  Rows router_logits;  // [tokens, experts]
  int used = 0;
  bool renormalize = true;
  const Matrix* gate = nullptr;
  const Matrix* up = nullptr;  // null if `gate` holds each expert's gate rows and then its up rows
  const Matrix* down = nullptr;
  Rows out;
};

// Of a convolution.
inline constexpr int kMostTaps = 16;

// out = silu(causal depthwise convolution of in). The state holds (taps - 1) * dilation rows of `in`, as F32.
struct Convolution {
  Rows in;
  Rows kernel;  // [taps, channels]; the last tap weighs the current token
  int dilation = 1;
  StateStore history;
  Rows out;  // not `in`
};

// A delta net's head size is a multiple of this.
inline constexpr int kDeltaHeadUnit = 32;

// The gated delta rule, with q and k scaled to unit length inside. The state holds value_heads * head_size^2 F32
// values. Value head h pairs with key head h mod key_heads.
struct DeltaNet {
  Rows queries;     // [tokens, key_heads * head_size]
  Rows keys;        // the same
  Rows values;      // [tokens, value_heads * head_size]
  Rows alpha;       // [tokens, value_heads]; the decay is exp(decay_rate * softplus(alpha + alpha_bias))
  Rows beta;        // [tokens, value_heads], before the sigmoid
  Rows alpha_bias;  // [1, value_heads]
  Rows decay_rate;  // [1, value_heads], negative
  int head_size = 0;
  StateStore state;
  Rows out;  // like `values`
};

// Stores rope(rms_norm(mean of the block's raw keys)) for each block that a token of the step completes.
// The state holds block_tokens - 1 rows of `raw_keys`, as F32.
struct IndexKeys {
  Rows raw_keys;  // [tokens, index_size]
  Rows norm_weight;
  float epsilon = 0;
  Rows angles;  // as for rope, in halves; row t is for the token block_tokens - 1 before token t
  StateStore history;
  KvStore store;
};

// Where a layer's part starts in each page or slot of a pool. It ends where the next one starts.
struct LayerPart {
  int layer = 0;
  size_t offset = 0;
};

struct OpTime {
  std::string op;
  std::string kernel;
  int64_t calls = 0;
  double seconds = 0;
};

// The coarse ops that models are written in. Ops run in the order given, at any time up to the return of finish();
// buffers and matrices must live until then. One thread at a time may call. An op's `out` may be one of its inputs
// only where the op works value by value or row by row (norms, rope, arithmetic, activations).
//
// If a device runs out of memory or is lost, any call may throw. Downloads that were waiting are then dropped, and
// whatever was written since the last finish() is unspecified. A lost device throws from then on.
class Backend {
 public:
  virtual ~Backend() = default;

  // For people, such as "CPU (avx2, 8 threads)".
  virtual std::string description() const = 0;
  // Back ends with the same identity give the same bits and the same bytes in a page.
  virtual std::string identity() const = 0;
  virtual int threads() const = 0;

  // Zeroed. Memory is taken no sooner than it is first used.
  virtual std::unique_ptr<Buffer> allocate(size_t bytes) = 0;
  // The same for pages or slots, which take their memory one by one, so a pool may be reserved at its largest size.
  // No op, upload or download reaches across two of them.
  virtual std::unique_ptr<Buffer> allocate_pool(size_t unit_bytes, size_t units, std::span<const LayerPart> /*parts*/) {
    return allocate(unit_bytes * units);
  }
  // The tensor's shape is [columns, rows] or [columns, rows, experts].
  virtual std::unique_ptr<Matrix> load_matrix(const Tensor& tensor, Placement placement) = 0;
  // The memory that load_matrix would take.
  virtual size_t matrix_bytes(const Tensor& tensor, Placement placement) const = 0;
  // One layer's share of a page, a multiple of 64. Throws if the shape is not supported.
  virtual size_t page_bytes(const KvShape& shape) const = 0;

  // `bytes` is copied before the call returns.
  virtual void upload(Buffer& to, size_t offset, std::span<const std::byte> bytes) = 0;
  // `out` is filled by the time finish() returns.
  virtual void download(const Buffer& from, size_t offset, std::span<std::byte> out) = 0;
  virtual void copy_bytes(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset, size_t bytes) = 0;
  virtual void zero_bytes(Buffer& buffer, size_t offset, size_t bytes) = 0;
  // Gives the memory of a range back; its contents are unspecified afterwards.
  virtual void discard(Buffer& buffer, size_t offset, size_t bytes) = 0;
  // Plausible random keys and values, for timing at a depth that was never computed.
  virtual void fill_random(const KvStore& store, std::span<const int32_t> pages, uint64_t seed) = 0;

  // Sets the runs that the ops with a store apply to. They are copied, page tables included, before the call returns.
  virtual void begin_step(std::span<const Run> runs) = 0;
  // Advances the recurrent state of each tentative run of the last step by its first kept[run] tokens.
  virtual void commit(std::span<const int> kept) = 0;
  virtual void finish() = 0;

  // out = in * matrix^T, for several matrices that share the input.
  virtual void matmul(Rows in, std::span<const Product> products) = 0;
  void matmul(Rows in, std::initializer_list<Product> products) { matmul(in, std::span(products)); }
  virtual void mix_experts(const Mixture& op) = 0;

  // Normalises each `group` values of a row. `weight` is one row, as wide as a group or as `in`.
  virtual void rms_norm(Rows in, Rows weight, int group, float epsilon, Rows out) = 0;
  // Gives each row a mean of 0 and a variance of 1, then applies `weight` and `bias`, which are one row each.
  virtual void layer_norm(Rows in, Rows weight, Rows bias, float epsilon, Rows out) = 0;
  // Rotates the first angles.width values of each head. A row of `angles` holds the cosines, then the sines.
  virtual void rope(Rows rows, int head_size, Rows angles, RopePairs pairs) = 0;
  virtual void copy(Rows in, Rows out) = 0;
  virtual void add(Rows left, Rows right, Rows out) = 0;
  virtual void scale(Rows in, float factor, Rows out) = 0;
  // out = activation(gate) * values. `values` may be absent (ones), and `gate` may be one value wide.
  virtual void activate(Activation activation, Rows gate, Rows values, Rows out) = 0;

  virtual void store_kv(Rows keys, Rows values, const KvStore& store) = 0;
  virtual void attend(const Attention& op) = 0;
  virtual void store_index_keys(const IndexKeys& op) = 0;
  // For each token, the selection.width complete blocks (or all there are) with the highest sum over the query's heads
  // of relu(query . index key), the lowest index winning a tie. Rows hold int32 block indices in rising order.
  virtual void select_blocks(Rows queries, const KvStore& store, Rows selection) = 0;

  virtual void convolve(const Convolution& op) = 0;
  virtual void delta_net(const DeltaNet& op) = 0;

  // Ops on a residual of several streams side by side: rows of [streams * width].
  // out = the mean over streams of sigmoid(gate) * streams.
  virtual void mix_streams(Rows streams, Rows gate, Rows out) = 0;
  // Stream s gains 2 sigmoid(gate[s] / streams) * update.
  virtual void inject_streams(Rows update, Rows gate, Rows streams) = 0;
  // With m = keys_s . queries_s / sqrt(width), stream s of out is sigmoid(sign(m) sqrt(max(|m|, 1e-6))) * values.
  virtual void match_streams(Rows keys, Rows queries, Rows values, Rows out) = 0;

  // Starts timing ops, from zero.
  virtual void start_profile() = 0;
  virtual std::vector<OpTime> stop_profile() = 0;
};

}  // namespace benthic
