#include "base/error.h"
#include "cli/model_flags.h"

namespace benthic {

int pull_command(CommandLine& line) {
  std::string model;
  line.option("MODEL,-m,--model", model, "owner/repo[:QUANT] on Hugging Face").required();
  line.footer("Prints the model's local path. A cached model is updated if the repository has changed.");
  line.parse();
  fmt::print("{}\n", locate_model(model, /*update=*/true).string());
  return 0;
}

}  // namespace benthic
