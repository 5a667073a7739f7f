#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace benthic::fuzz {

// Each target defines this. An exception that leaves it is a finding.
void try_input(std::string_view input);

// Stops the fuzzer, which keeps the input, unless the property holds.
void require(bool holds, std::string_view property);

// False if the action throws an Error, which is the one way to refuse an input.
template <class Action>
bool succeeds(const Action& action) {
  try {
    action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

// The parts of an input, which has "\n----\n" between them. Missing parts are empty, and the last takes the rest.
std::vector<std::string_view> parts_of(std::string_view input, size_t count);

// The same for the same input, so that a finding can be repeated.
uint64_t seed_of(std::string_view input);

// A folder that lasts as long as the process.
const std::filesystem::path& scratch_folder();
// Replaces a file in that folder. Zeros follow the bytes, up to `size`.
std::filesystem::path write_scratch_file(const std::filesystem::path& name, std::string_view bytes, uint64_t size = 0);

}  // namespace benthic::fuzz
