"""Qwen's families with delta nets."""

import random
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from safetensors.torch import load_file, save_file
from transformers.models.qwen4_exp import modeling_qwen4_exp

from model_fixtures.fixture import TEXT_CONFIG, Config, Fixture, edit_config
from model_fixtures.tokenizer import END_OF_TURN, VOCABULARY_SIZE
from model_fixtures.vision import ENCODER, TOKEN_IDS

LINEAR, FULL = "linear_attention", "full_attention"
HYBRID = TEXT_CONFIG | {
    "head_dim": 32,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 50000.0,
        "partial_rotary_factor": 0.5,
        "mrope_section": [3, 3, 2],
        "mrope_interleaved": True,
    },
}
EXPERTS = {
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 32,
    "shared_expert_intermediate_size": 32,
}
# With two value heads to each of two key heads, GGUF's order of heads is its own inverse. With three it is not.
QWEN35 = HYBRID | {"num_hidden_layers": 4, "intermediate_size": 64, "linear_num_value_heads": 6}
QWEN35_MOE = HYBRID | EXPERTS | {"num_hidden_layers": 3, "layer_types": [LINEAR, FULL, LINEAR]}
QWEN3_NEXT = (
    HYBRID
    | EXPERTS
    | {
        "num_hidden_layers": 4,
        "linear_num_value_heads": 6,
        "rope_parameters": {"rope_type": "default", "rope_theta": 50000.0, "partial_rotary_factor": 0.25},
    }
)
QWEN4 = (
    HYBRID
    | EXPERTS
    | {
        "num_hidden_layers": 3,
        "layer_types": [LINEAR, LINEAR, FULL],
        "output_gate_type": "sigmoid",
        "hc_count": 4,
        "hc_lowrank": 32,
        "indexer_n_heads": 4,
        "indexer_kv_heads": 1,
        "indexer_head_dim": 16,
        "indexer_budget": 64,
        "indexer_compress_ratio": 4,
        "ple_layer_ids": [2],
        "heads_per_ngram": 2,
        "ngram_vocab_size_base": 50,
        "split_ngram_parts": 4,
    }
)
QWEN4_SPARSE_TWICE = QWEN4 | {
    "layer_types": [FULL, LINEAR, FULL],
    "hc_count": 3,
    "indexer_n_heads": 3,
    "indexer_head_dim": 32,
    "indexer_budget": 40,
    "ngram_size": 5,
    "heads_per_ngram": 1,
    "split_ngram_parts": 16,
}
# Rounding index keys to 16 bits moves a score by about a tenth of this share of the highest score.
SMALLEST_MARGIN = 2e-3


def lengthen_memory(model: Any) -> None:
    """A fresh delta net forgets within a token or two, which would hide a wrong state."""
    for name, parameter in model.named_parameters():
        if name.endswith("A_log"):
            parameter.sub_(4.5)
        if "ngram_embedding" in name:
            parameter.mul_(parameter.shape[-1] ** 0.5)


def sharpen_mixed_output(model: Any) -> None:
    """The last hyper-connection gives the head smaller values than a norm would, and flat logits hide faults."""
    lengthen_memory(model)
    model.lm_head.weight.mul_(2.5)


def name_layers_as_published(folder: Path) -> None:
    """The makers call a sparse layer full_attention, which transformers renames."""
    path = folder / "config.json"
    path.write_text(path.read_text().replace("indexed_attention", FULL))


def publish_with_prediction_layer(folder: Path) -> None:
    """Published checkpoints carry multi-token-prediction tensors, which transformers ignores."""
    name_layers_as_published(folder)
    path = folder / "model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    tensors["mtp.norm.weight"] = torch.ones(64, dtype=torch.bfloat16)
    tensors["mtp.layers.0.input_layernorm.weight"] = torch.ones(64, dtype=torch.bfloat16)
    save_file(tensors, path, metadata={"format": "pt"})


def publish_as_qwen3_next(folder: Path) -> None:
    """Its config.json has the layout of transformers 4, and an interval in place of the list of layers."""

    def use_older_keys(config: Config) -> None:
        rope = config.pop("rope_parameters")
        del config["layer_types"], rope["rope_type"]
        config.update(rope, rope_scaling=None, full_attention_interval=4)

    edit_config(folder, use_older_keys)
    publish_with_prediction_layer(folder)


def first_close_choice(tokens: list[int], model: Any) -> int | None:
    """The first token for which the last block kept and the first one dropped score nearly the same."""
    close: list[int] = []
    select = modeling_qwen4_exp.select_compression_indices

    def watch(scores: Any, mask: Any, budget: int, group_size: int, **options: Any) -> Any:
        kept = budget // group_size
        for index in range(budget + group_size - 1, len(tokens)):
            ranked = scores[0, index, : (index + 1) // group_size].sort(descending=True).values
            if ranked[kept - 1] - ranked[kept] <= SMALLEST_MARGIN * ranked[0]:
                close.append(index)
        return select(scores, mask, budget, group_size=group_size, **options)

    with mock.patch.object(modeling_qwen4_exp, "select_compression_indices", watch):
        model(input_ids=torch.tensor([tokens]), use_cache=False)
    return min(close, default=None)


def add_resets_and_avoid_ties(tokens: list[int], model: Any) -> None:
    """transformers breaks ties in no fixed way and rounding decides near-ties, so such tokens are drawn again."""
    for index in (1, 17, 18, 30, 32, 127, 128, 200):
        tokens[index] = END_OF_TURN
    draw = random.Random(0)
    while (close := first_close_choice(tokens, model)) is not None:
        tokens[close] = draw.randrange(3, VOCABULARY_SIZE)


FIXTURES = [
    Fixture(
        "qwen3next",
        "Qwen3NextForCausalLM",
        QWEN3_NEXT,
        seed=25,
        adjust_model=lengthen_memory,
        adjust_files=publish_as_qwen3_next,
    ),
    Fixture(
        "qwen35",
        "Qwen3_5ForConditionalGeneration",
        {"text_config": QWEN35, "vision_config": ENCODER, "tie_word_embeddings": True} | TOKEN_IDS,
        seed=20,
        adjust_model=lengthen_memory,
        adjust_files=publish_with_prediction_layer,
    ),
    Fixture("qwen35moe", "Qwen3_5MoeForCausalLM", QWEN35_MOE, seed=21, adjust_model=lengthen_memory),
    Fixture(
        "qwen35moe-wrapped",
        "Qwen3_5MoeForConditionalGeneration",
        {"text_config": QWEN35_MOE | {"num_hidden_layers": 2, "layer_types": [LINEAR, FULL]}, "vision_config": ENCODER}
        | TOKEN_IDS,
        seed=24,
        adjust_model=lengthen_memory,
    ),
    Fixture(
        "qwen4exp",
        "Qwen4ExpForCausalLM",
        QWEN4,
        seed=22,
        adjust_model=sharpen_mixed_output,
        adjust_tokens=add_resets_and_avoid_ties,
        adjust_files=name_layers_as_published,
    ),
    Fixture(
        "qwen4exp-wrapped",
        "Qwen4ExpForConditionalGeneration",
        {"text_config": QWEN4_SPARSE_TWICE, "vision_config": ENCODER} | TOKEN_IDS,
        seed=23,
        adjust_model=sharpen_mixed_output,
        adjust_tokens=add_resets_and_avoid_ties,
        adjust_files=publish_with_prediction_layer,
    ),
]
