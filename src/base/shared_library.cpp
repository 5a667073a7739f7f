#include "base/shared_library.h"

#include <dlfcn.h>

namespace benthic {

void* find_library_symbol(const char* library, const char* symbol) {
  void* handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  return handle == nullptr ? nullptr : dlsym(handle, symbol);
}

}  // namespace benthic
