"""A Qwen3-VL checkpoint of random weights: the encoder of the 8B model, before a language model that costs little."""

import json
import shutil
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

FIXTURE = Path(__file__).resolve().parents[2] / "tests" / "fixtures" / "models" / "qwen3vl"
ENCODER = {
    "depth": 27,
    "hidden_size": 1152,
    "intermediate_size": 4304,
    "num_heads": 16,
    "patch_size": 16,
    "num_position_embeddings": 2304,
    "out_hidden_size": 4096,
    "deepstack_visual_indexes": [8, 16, 24],
}
TEXT = {"hidden_size": 4096, "num_hidden_layers": 4, "max_position_embeddings": 262144}

Shapes = dict[str, tuple[int, ...]]


def _with_bias(name: str, *shape: int) -> Shapes:
    return {f"model.visual.{name}.weight": shape, f"model.visual.{name}.bias": shape[:1]}


def _encoder_shapes() -> Shapes:
    shapes = _with_bias("patch_embed.proj", 1152, 3, 2, 16, 16) | {"model.visual.pos_embed.weight": (2304, 1152)}
    for block in (f"blocks.{layer}." for layer in range(27)):
        shapes |= _with_bias(block + "norm1", 1152) | _with_bias(block + "norm2", 1152)
        shapes |= _with_bias(block + "attn.qkv", 3456, 1152) | _with_bias(block + "attn.proj", 1152, 1152)
        shapes |= _with_bias(block + "mlp.linear_fc1", 4304, 1152) | _with_bias(block + "mlp.linear_fc2", 1152, 4304)
    for merger in ("merger.", *(f"deepstack_merger_list.{tap}." for tap in range(3))):
        shapes |= _with_bias(merger + "norm", 1152 if merger == "merger." else 4608)
        shapes |= _with_bias(merger + "linear_fc1", 4608, 4608) | _with_bias(merger + "linear_fc2", 4096, 4608)
    return shapes


def _text_shapes() -> Shapes:
    layer: Shapes = {
        "input_layernorm": (4096,),
        "post_attention_layernorm": (4096,),
        "self_attn.q_proj": (128, 4096),
        "self_attn.k_proj": (64, 4096),
        "self_attn.v_proj": (64, 4096),
        "self_attn.o_proj": (4096, 128),
        "self_attn.q_norm": (32,),
        "self_attn.k_norm": (32,),
        "mlp.gate_proj": (96, 4096),
        "mlp.up_proj": (96, 4096),
        "mlp.down_proj": (4096, 96),
    }
    shapes: Shapes = {"embed_tokens": (288, 4096), "norm": (4096,)}
    shapes |= {f"layers.{index}.{name}": shape for index in range(4) for name, shape in layer.items()}
    return {f"model.language_model.{name}.weight": shape for name, shape in shapes.items()} | {
        "lm_head.weight": (288, 4096)
    }


def write_checkpoint(folder: Path) -> None:
    folder.mkdir()
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(FIXTURE / name, folder)
    config = json.loads((FIXTURE / "config.json").read_text())
    config["vision_config"] |= ENCODER
    config["text_config"] |= TEXT
    (folder / "config.json").write_text(json.dumps(config))

    # A run of random values whose length is a prime, repeated, leaves no two rows alike.
    pool = np.random.default_rng(0).standard_normal(1_000_003)
    tensors = {}
    for name, shape in (_encoder_shapes() | _text_shapes()).items():
        is_norm = len(shape) == 1 and name.endswith("weight")
        deviation = 0.1 if len(shape) == 1 else float(np.prod(shape[1:])) ** -0.5
        tensors[name] = np.resize((is_norm + deviation * pool).astype(np.float16), shape)
    save_file(tensors, str(folder / "model.safetensors"))
