// convert_checkpoint INPUT OUTPUT [TYPE]: copies any checkpoint into one GGUF file, with every tensor in TYPE if given.

#include <algorithm>
#include <cstdio>

#include "base/error.h"
#include "formats/encode.h"
#include "formats/gguf_writer.h"

int main(int count, char** arguments) {
  using namespace benthic;
  try {
    if (count != 3 && count != 4) fail(ErrorKind::invalid_argument, "usage: convert_checkpoint INPUT OUTPUT [TYPE]");
    Checkpoint checkpoint = open_checkpoint(arguments[1]);
    checkpoint.metadata.merge(checkpoint.constants);
    if (count == 4) {
      const auto info = std::ranges::find(kTensorTypes, arguments[3], &TypeInfo::name);
      if (info == kTensorTypes.end()) fail(ErrorKind::invalid_argument, "there is no type {}", arguments[3]);
      TensorList tensors;
      for (const Tensor& tensor : checkpoint.tensors) tensors.add(converted(tensor, info->type));
      checkpoint.tensors = tensors;
    }
    write_gguf(checkpoint, arguments[2]);
    return 0;
  } catch (const Error& error) {
    std::fprintf(stderr, "benthic: error: %s\n", error.what());
    return 1;
  }
}
