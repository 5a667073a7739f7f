#pragma once

#include "compute/cpu/kernels.h"

namespace benthic::cpu::BENTHIC_TABLE {

// Each file of kernels enters its own.
void add_attention_kernels(KernelTable& table);
void add_block32_kernels(KernelTable& table);
void add_block256_kernels(KernelTable& table);
void add_codebook_kernels(KernelTable& table);
void add_float_kernels(KernelTable& table);
void add_kv_kernels(KernelTable& table);
void add_recurrent_kernels(KernelTable& table);
void add_row_kernels(KernelTable& table);
void add_sparse_kernels(KernelTable& table);
void add_stream_kernels(KernelTable& table);

// Kernels that other kernels call.
void quantize_32(const float* in, int count, InputBlock<32>* out);

}  // namespace benthic::cpu::BENTHIC_TABLE
