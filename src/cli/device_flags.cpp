#include "cli/device_flags.h"

#include "base/error.h"

namespace benthic {

std::string parse_device(const std::string& text) {
  parse_device_name(text);
  return text;
}

std::optional<int> parse_gpu_layers(const std::string& text) {
  if (text == "auto" || text == "-1") return std::nullopt;
  if (text == "all") return kAllLayers;
  if (text.empty() || text.find_first_not_of("0123456789") != std::string::npos) {
    fail(ErrorKind::invalid_argument, "expected a number of layers, auto or all");
  }
  int layers = 0;
  parse_value(text, layers);
  return layers;
}

void declare_list_devices(CommandLine& line) {
  const auto list = [](const std::string&) { throw HelpRequest{describe_devices()}; };
  line.option("--list-devices", "", list, "Print this machine's devices, and exit");
}

void declare_devices(CommandLine& line, DeviceOptions& options) {
  const auto set_device = [&options](const std::string& text) { options.device = parse_device(text); };
  line.option("-dev,--device", "auto|cpu|vulkan", set_device,
              "Where to run; vulkan:N names one GPU (default: the best, if any)");
  declare_list_devices(line);
  const auto set_layers = [&options](const std::string& text) { options.gpu_layers = parse_gpu_layers(text); };
  line.option("-ngl,--gpu-layers,--n-gpu-layers", "N", set_layers,
              "Layers on the GPU, counting the output head, or all (default: as many as fit)");
  line.option("-ncmoe,--n-cpu-moe", options.cpu_expert_layers, "Keep the experts of the first N layers on the CPU")
      .at_least(0);
  const auto keep_experts = [&options](const std::string&) { options.cpu_expert_layers = kAllLayers; };
  line.option("-cmoe,--cpu-moe", "", keep_experts, "Keep all experts on the CPU");
}

}  // namespace benthic
