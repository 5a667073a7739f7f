#pragma once

#include <optional>
#include <string>

#include "cli/command_line.h"
#include "package/devices.h"

namespace benthic {

// Declares --device, -ngl, -ncmoe and -cmoe, and the next one.
void declare_devices(CommandLine& line, DeviceOptions& options);
// Like --help, it prints and ends the command.
void declare_list_devices(CommandLine& line);

// Each returns the text, or the number, if it is valid.
std::string parse_device(const std::string& text);
// "auto" and -1 give nothing.
std::optional<int> parse_gpu_layers(const std::string& text);

}  // namespace benthic
