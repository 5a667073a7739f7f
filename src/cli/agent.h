#pragma once

#include <functional>
#include <memory>

#include "cli/model_flags.h"

namespace benthic {

// An engine that keeps alive whatever it needs.
using EngineLoader = std::function<std::shared_ptr<Engine>(const ModelFlags&, const Package&)>;

// All of `benthic agent` but the loading of the weights. Returns the exit status.
int run_agent(CommandLine& line, const EngineLoader& load);

}  // namespace benthic
