#include "models/loader.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"

namespace benthic {
namespace {

constexpr size_t kCacheLineBytes = 64;
constexpr size_t kConstantBufferValues = size_t{1} << 16;

}  // namespace

Loader::Loader(const Checkpoint& checkpoint, Backend& backend, const ModelOptions& options, Mode mode)
    : checkpoint_(checkpoint), backend_(backend), options_(options), mode_(mode) {
  ModelFacts& facts = plan_.facts;
  facts.architecture = checkpoint.metadata.text("general.architecture");
  settings_ = checkpoint.metadata.under(facts.architecture + ".");
  dimensions_ = read_dimensions(settings_);
  facts.hidden_size = dimensions_.hidden;
  facts.layers = dimensions_.layers;
  facts.trained_context = dimensions_.context;

  const int64_t vocabulary = checkpoint.tensor("token_embd.weight").rows();
  if (vocabulary < 1 || vocabulary > kLargestWidth) {
    inconsistent(fmt::format("token_embd.weight has {} rows, which is no vocabulary's size", vocabulary));
  }
  facts.vocabulary_size = static_cast<int>(vocabulary);
}

void Loader::inconsistent(std::string_view problem) const { fail_as_inconsistent(settings_, problem); }

void Loader::extend_context(double tokens) {
  const int context = static_cast<int>(std::min<double>(tokens, kLongestContext));
  plan_.facts.trained_context = std::max(plan_.facts.trained_context, context);
}

bool Loader::has(std::string_view name) const { return checkpoint_.tensors.find(name) != nullptr; }

const Tensor& Loader::use(std::string_view name, const std::vector<int64_t>& shape) {
  const Tensor& tensor = checkpoint_.tensor(name, shape);
  if (used_.emplace(name).second) {
    plan_.facts.parameters += tensor.columns() * tensor.rows();
    plan_.facts.weight_bytes += tensor.bytes();
  }
  return tensor;
}

const Matrix* Loader::load_matrix(Tensor tensor, int columns, int rows, int count) {
  tensor.shape = {columns, rows};
  if (count > 1) tensor.shape.push_back(count);
  plan_.resident_bytes += backend_.matrix_bytes(tensor, options_.placement);
  std::unique_ptr<Matrix> matrix;
  if (mode_ == Mode::load) {
    matrix = backend_.load_matrix(tensor, options_.placement);
  } else {
    matrix = std::make_unique<Matrix>();
    matrix->columns = columns;
    matrix->rows = rows;
    matrix->experts = count;
  }
  return weights_.matrices.emplace_back(std::move(matrix)).get();
}

const Matrix* Loader::matrix(std::string_view name, int columns, int rows) {
  const Tensor& tensor = use(name, {columns, rows});
  plan_.facts.bytes_per_token += tensor.bytes();
  return load_matrix(tensor, columns, rows, 1);
}

const Matrix* Loader::experts(std::string_view name, int columns, int rows, int count, int used) {
  const Tensor& tensor = use(name, {columns, rows, count});
  plan_.facts.bytes_per_token += tensor.bytes() / count * used;
  return load_matrix(tensor, columns, rows, count);
}

Rows Loader::vector(std::string_view name, int width) { return constant(floats(name, {width}), width); }

std::vector<float> Loader::floats(std::string_view name, const std::vector<int64_t>& shape) {
  const Tensor& tensor = use(name, shape);
  plan_.facts.bytes_per_token += tensor.bytes();
  if (mode_ == Mode::load) return tensor.floats();
  return std::vector<float>(tensor.columns() * tensor.rows(), 1.0F);
}

Rows Loader::constant(std::span<const float> values, int width) {
  const size_t taken = round_up(values.size(), kCacheLineBytes / sizeof(float));
  plan_.resident_bytes += taken * sizeof(float);
  Rows rows{.count = static_cast<int>(values.size() / width), .width = width, .stride = width};
  if (mode_ == Mode::plan) return rows;

  if (constants_taken_ + taken > constants_room_) {
    constants_room_ = std::max(taken, kConstantBufferValues);
    constants_taken_ = 0;
    weights_.buffers.push_back(backend_.allocate(constants_room_ * sizeof(float)));
  }
  rows.buffer = weights_.buffers.back().get();
  rows.offset = constants_taken_;
  constants_taken_ += taken;
  backend_.upload(*rows.buffer, rows.offset * sizeof(float), std::as_bytes(values));
  return rows;
}

Tensor Loader::table(std::string_view name, int columns, int64_t rows, int rows_per_token) {
  const Tensor& tensor = use(name, {columns, rows == 0 ? checkpoint_.tensor(name).rows() : rows});
  plan_.facts.bytes_per_token += tensor.row_bytes() * rows_per_token;
  return tensor;
}

KvStore Loader::add_kv(KvShape shape, int window) {
  shape.type = options_.kv_type;
  std::vector<PageGroup>& groups = plan_.layout.groups;
  auto group = std::ranges::find(groups, window, &PageGroup::window);
  if (group == groups.end()) group = groups.insert(group, {.window = window});
  const KvStore store{.offset = group->page_bytes, .group = static_cast<int>(group - groups.begin()), .shape = shape};
  group->page_bytes += backend_.page_bytes(shape);
  plan_.layout.kv_stores.push_back(store);
  return store;
}

StateStore Loader::add_state(size_t bytes) {
  const StateStore store{.offset = plan_.layout.slot_bytes};
  plan_.layout.slot_bytes += round_up(bytes, kCacheLineBytes);
  return store;
}

// Vision towers, and the layers for multi-token prediction.
bool Loader::is_skipped(std::string_view name) const {
  if (name.starts_with("v.") || name.starts_with("mm.") || name.starts_with("mtp.")) return true;
  if (!name.starts_with("blk.")) return false;
  int layer = 0;
  std::from_chars(name.data() + 4, name.data() + name.size(), layer);
  return layer >= dimensions_.layers && layer < settings_.integer("block_count");
}

ModelPlan Loader::finish() {
  for (const Tensor& tensor : checkpoint_.tensors) {
    if (used_.contains(tensor.name) || is_skipped(tensor.name)) continue;
    fail(ErrorKind::unsupported,
         "{}: the tensor {} has no place in a {} model of {} layers; the file is damaged, or a variant that benthic "
         "does not support",
         checkpoint_.path.string(), excerpt(tensor.name), plan_.facts.architecture, dimensions_.layers);
  }
  for (KvStore& store : plan_.layout.kv_stores) store.page_bytes = plan_.layout.groups[store.group].page_bytes;
  return plan_;
}

}  // namespace benthic
