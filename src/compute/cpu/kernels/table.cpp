#include "compute/cpu/kernels/table.h"

#include "compute/cpu/simd/lanes.h"
#include "compute/cpu/specification.h"

namespace benthic::cpu::BENTHIC_TABLE {

void fill_table(KernelTable& table) {
#ifdef BENTHIC_SCALAR_TABLE
  add_specified_matmuls(table);
#else
  add_block32_kernels(table);
  add_block256_kernels(table);
  add_codebook_kernels(table);
  add_float_kernels(table);
#endif
  add_attention_kernels(table);
  add_kv_kernels(table);
  add_recurrent_kernels(table);
  add_row_kernels(table);
  add_sparse_kernels(table);
  add_stream_kernels(table);
}

}  // namespace benthic::cpu::BENTHIC_TABLE
