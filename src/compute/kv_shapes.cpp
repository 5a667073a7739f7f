#include "compute/kv_shapes.h"

#include "base/error.h"

namespace benthic {

void check_kv_shape(const KvShape& shape) {
  if (shape.block_tokens != 0 && shape.block_tokens != kSparseBlockTokens) {
    fail(ErrorKind::unsupported, "the model's sparse attention has blocks of {} tokens; benthic needs blocks of {}",
         shape.block_tokens, kSparseBlockTokens);
  }
  if (shape.block_tokens != 0 && shape.head_size % 32 != 0) {
    fail(ErrorKind::unsupported, "the model's sparse attention has heads of {} values; benthic needs a multiple of 32",
         shape.head_size);
  }
  if (shape.head_size % 16 != 0) {
    fail(ErrorKind::unsupported, "the model's heads have {} values; benthic needs a multiple of 16", shape.head_size);
  }
  if (shape.type == KvType::q8_0 && shape.head_size % 32 != 0) {
    fail(ErrorKind::unsupported, "8-bit KV needs heads of a multiple of 32 values, and the model's have {}; use f16 KV",
         shape.head_size);
  }
}

}  // namespace benthic
