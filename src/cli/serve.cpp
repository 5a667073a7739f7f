#include "cli/model_flags.h"
#include "cli/serve_flags.h"

namespace benthic {

int serve_command(CommandLine& line) {
  ModelFlags model_flags(line);
  declare_disk_cache(line, model_flags.options.disk_cache);
  declare_images(line, model_flags.images);
  ServeFlags flags(line, model_flags.options.engine);
  line.parse();

  // Listening comes first, so that a taken port is reported at once and /health can say that the model is loading.
  const std::unique_ptr<HttpServer> http = flags.listen();
  const Package package = model_flags.open();
  ServedModel model = flags.describe(package, model_flags.model);
  // Its destructor writes what the disk cache still has queued.
  const std::unique_ptr<Runtime> runtime = model_flags.load(package);
  flags.serve(*http, runtime->engine(), runtime->model().facts(), std::move(model));
  return 0;
}

}  // namespace benthic
