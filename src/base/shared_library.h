#pragma once

namespace benthic {

// Loads a shared library for the rest of the process, and returns one of its symbols; null if either is missing.
void* find_library_symbol(const char* library, const char* symbol);

}  // namespace benthic
