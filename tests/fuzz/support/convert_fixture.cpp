// convert_fixture FOLDER FILE: writes a model as GGUF, for seeds.py.

#include "formats/gguf_writer.h"
#include "package/package.h"

int main(int count, char** arguments) {
  using namespace benthic;
  if (count != 3) return 2;
  write_gguf(gguf_checkpoint(open_package(arguments[1])), arguments[2], {.threads = 1});
}
