// benthic's C++20 interface: header-only, over benthic.h. docs/library.md is its manual.
//
//     benthic::Model model("HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0");
//     std::cout << model.chat("Why is the sea salty?").text;

#pragma once

#if __cplusplus < 202002L
#error "benthic.hpp needs C++20; benthic.h works with any standard"
#endif

#include "benthic/cpp/agent.h"
#include "benthic/cpp/model.h"
