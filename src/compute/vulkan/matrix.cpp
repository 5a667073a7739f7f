#include "compute/vulkan/matrix.h"

#include <algorithm>

#include "compute/matrix_shape.h"

namespace benthic::vulkan {
namespace {

// Of packed panels: what one upload brings, and what one thread takes at a time.
constexpr size_t kUploadBytes = size_t{16} << 20;
constexpr size_t kTaskBytes = size_t{128} << 10;

int64_t expert_panels(const Tensor& tensor) { return divide_up<int64_t>(expert_rows(tensor), kPanelRows); }

int64_t panels_in(size_t bytes, const PanelShape& shape) { return std::max<int64_t>(bytes / shape.bytes(), 1); }

}  // namespace

size_t MatrixLoader::bytes_needed(const Tensor& tensor) {
  const size_t panels = expert_panels(tensor) * expert_count(tensor);
  return round_up(panels * panel_shape(tensor.type, tensor.columns()).bytes(), Heap::kAlignment);
}

std::unique_ptr<Matrix> MatrixLoader::load(const Tensor& tensor) {
  auto matrix = std::make_unique<DeviceMatrix>();
  matrix->columns = static_cast<int>(tensor.columns());
  matrix->rows = static_cast<int>(expert_rows(tensor));
  matrix->experts = static_cast<int>(expert_count(tensor));
  matrix->type = tensor.type;
  matrix->shape = panel_shape(tensor.type, tensor.columns());
  matrix->slab_panels = static_cast<int>(panels_in(context_.buffer_limit, matrix->shape));
  matrix->codebook = codebook(tensor.type);

  const size_t panel_bytes = matrix->shape.bytes();
  const int64_t panels = expert_panels(tensor) * matrix->experts;
  const int64_t upload_panels = panels_in(kUploadBytes, matrix->shape);
  std::vector<Address> addresses;
  for (int64_t first = 0; first < panels; first += matrix->slab_panels) {
    const int64_t count = std::min<int64_t>(matrix->slab_panels, panels - first);
    const Place slab = matrix->slabs.emplace_back(context_.allocate(count * panel_bytes)).place();
    addresses.push_back(slab.address);
    for (int64_t done = 0; done < count; done += upload_panels) {
      const size_t bytes = std::min(upload_panels, count - done) * panel_bytes;
      pack(tensor, *matrix, first + done, context_.commands.stage(slab + done * panel_bytes, bytes));
    }
  }
  matrix->slab_table = upload(std::as_bytes(std::span(addresses)));
  return matrix;
}

// The file is read, not mapped, so its pages never count as resident.
void MatrixLoader::pack(const Tensor& tensor, const DeviceMatrix& matrix, int64_t first_panel,
                        std::span<std::byte> out) {
  const size_t panel_bytes = matrix.shape.bytes();
  const size_t row_bytes = tensor.row_bytes();
  const auto panels = static_cast<int64_t>(out.size() / panel_bytes);
  const int64_t task_panels = panels_in(kTaskBytes, matrix.shape);
  // The first row of a panel, counting through all the experts.
  const auto row_of = [&, each = expert_panels(tensor)](int64_t panel) {
    return (first_panel + panel) / each * matrix.rows + (first_panel + panel) % each * kPanelRows;
  };
  pool_.run(static_cast<int>(divide_up(panels, task_panels)), [&](int task, int /*thread*/) {
    const int64_t first = task * task_panels;
    const int64_t end = std::min(first + task_panels, panels);
    std::vector<std::byte> rows((row_of(end) - row_of(first)) * row_bytes);
    tensor.source->read(row_of(first) * row_bytes, rows);
    for (int64_t panel = first; panel < end; ++panel) {
      const size_t offset = (row_of(panel) - row_of(first)) * row_bytes;
      pack_panel(matrix.type, matrix.columns,
                 std::span(rows).subspan(offset, (row_of(panel + 1) - row_of(panel)) * row_bytes),
                 out.subspan(panel * panel_bytes, panel_bytes));
    }
  });
}

Allocation MatrixLoader::upload(std::span<const std::byte> bytes) {
  Allocation memory = context_.allocate(bytes.size());
  context_.commands.upload(memory.place(), bytes);
  return memory;
}

std::shared_ptr<const Allocation> MatrixLoader::codebook(TensorType type) {
  if (std::shared_ptr<const Allocation> known = codebooks_[type].lock()) return known;
  const std::vector<uint32_t> words = codebook_of(type);
  auto table =
      std::make_shared<const Allocation>(words.empty() ? Allocation() : upload(std::as_bytes(std::span(words))));
  codebooks_[type] = table;
  return table;
}

}  // namespace benthic::vulkan
