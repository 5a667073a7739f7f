"""Writes a shape as a GGUF file with no tokenizer, one tensor at a time."""

import math
import shutil
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

from .blocks import TYPES, random_blocks
from .shapes import Shape, Tensor, Wide

RECIPES = ("Q4_K_M", *(kind.name for kind in TYPES))


def _gets_more_bits(tensor: Tensor, shape: Shape) -> bool:
    """Q4_K_M keeps Q6_K for the head, and for the values and the down projection of about half of the layers."""
    parts = tensor.name.split(".")
    if parts[0] != "blk":
        tied = all(other.name != "output.weight" for other in shape.tensors)
        return parts[0] == ("token_embd" if tied else "output")
    layer = int(parts[1])
    first = shape.layers // 8
    favoured = layer < first or layer >= 7 * shape.layers // 8 or (layer - first) % 3 == 2
    return favoured and parts[2].startswith(("attn_v", "attn_qkv", "ffn_down"))


def type_of(tensor: Tensor, shape: Shape, recipe: str) -> Type:
    if not tensor.quantized:
        return Type.F32
    if recipe == "Q4_K_M":
        kind = Type.Q6_K if _gets_more_bits(tensor, shape) else Type.Q4_K
    else:
        kind = Type[recipe]
    if tensor.shape[0] % gguf.GGML_QUANT_SIZES[kind][0] == 0:
        return kind
    # A row too short for a super-block changes type, as in published files.
    narrow = {Type.Q2_K: Type.Q4_0, Type.Q3_K: Type.Q4_0, Type.Q4_K: Type.Q5_0, Type.Q5_K: Type.Q5_1}
    return Type.Q8_0 if kind == Type.Q6_K else narrow.get(kind, Type.IQ4_NL)


def size_of(tensor: Tensor, kind: Type) -> int:
    block_values, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    return math.prod(tensor.shape) // block_values * block_bytes


def _add_metadata(writer: gguf.GGUFWriter, shape: Shape, recipe: str) -> None:
    writer.add_name("random weights")
    for name in (f"MOSTLY_{recipe}", f"ALL_{recipe}"):
        if name in gguf.LlamaFileType.__members__:
            writer.add_file_type(gguf.LlamaFileType[name])
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(shape.vocabulary)
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.hidden)
    writer.add_layer_norm_rms_eps(1e-6)
    for suffix, value in shape.keys.items():
        key = f"{shape.architecture}.{suffix}"
        if isinstance(value, Wide):
            writer.add_key_value(key, list(value), gguf.GGUFValueType.ARRAY, gguf.GGUFValueType.UINT64)
        elif isinstance(value, int):
            writer.add_uint32(key, value)
        else:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))


def write_model(shape: Shape, recipe: str, path: Path, seed: int = 0) -> None:
    """The file appears under its name only when it is whole."""
    kinds = [type_of(tensor, shape, recipe) for tensor in shape.tensors]
    needed = sum(map(size_of, shape.tensors, kinds))
    if needed > shutil.disk_usage(path.parent).free:
        raise OSError(f"{path} needs {needed / 1e9:.1f} GB, more than its disk has free")

    partial = path.with_name(path.name + ".partial")
    writer = gguf.GGUFWriter(partial, shape.architecture)
    _add_metadata(writer, shape, recipe)
    for tensor, kind in zip(shape.tensors, kinds, strict=True):
        writer.add_tensor_info(tensor.name, tensor.shape[::-1], np.dtype(np.float32), size_of(tensor, kind), kind)

    random = np.random.default_rng(seed)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor, kind in zip(shape.tensors, kinds, strict=True):
            if tensor.quantized:
                writer.write_tensor_data(random_blocks(kind, tensor.shape, tensor.deviation, random))
            else:
                values = random.uniform(-(3**0.5), 3**0.5, math.prod(tensor.shape))
                writer.write_tensor_data((tensor.mean + tensor.deviation * values).astype("<f4"))
        writer.close()
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
