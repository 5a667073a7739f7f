#include "measure/output_path.h"

#include "base/error.h"
#include "base/log.h"

namespace benthic {

void refuse_overwriting(const std::filesystem::path& output, const std::filesystem::path& input) {
  std::error_code missing;
  if (std::filesystem::equivalent(output, input, missing)) {
    fail(ErrorKind::invalid_argument, "the output {} is the input {}; choose another path", output.string(),
         input.string());
  }
}

void refuse_overwriting(const std::filesystem::path& output, const Checkpoint& model) {
  for (const auto& file : model.files) refuse_overwriting(output, file->path());
  if (model.files.empty() || model.files.front()->path().extension() != ".safetensors") return;
  // The settings and the tokenizer lie beside the weights.
  std::error_code unreadable;
  const std::filesystem::path folder = std::filesystem::absolute(model.files.front()->path()).parent_path();
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    const std::filesystem::path extension = entry.path().extension();
    if (extension == ".json" || extension == ".jinja") refuse_overwriting(output, entry.path());
  }
}

void check_room(const std::filesystem::path& output, uint64_t bytes) {
  std::error_code error;
  const auto space = std::filesystem::space(std::filesystem::absolute(output).parent_path(), error);
  if (!error && space.capacity > 0 && space.available < bytes) {
    fail(ErrorKind::io, "{} needs {} but its disk has {} free; free some space or choose another disk", output.string(),
         format_bytes(bytes), format_bytes(space.available));
  }
}

}  // namespace benthic
