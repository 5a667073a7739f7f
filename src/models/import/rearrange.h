#pragma once

#include <string>
#include <vector>

#include "formats/checkpoint.h"

// GGUF files hold some tensors in several forms. These bring them to the one that the blocks ask for, and read no
// weight.

namespace benthic {

Tensor named(std::string name, Tensor tensor);

// Puts the replacements in the place of the tensors of these names.
void replace_tensors(Checkpoint& checkpoint, const std::vector<std::string>& names,
                     const std::vector<Tensor>& replacements);

// Cuts an attention layer's attn_qkv, which llama.cpp's converter writes with --fuse-qkv, into attn_q, attn_k and
// attn_v.
void split_fused_attention(Checkpoint& checkpoint, const Metadata& settings);

}  // namespace benthic
