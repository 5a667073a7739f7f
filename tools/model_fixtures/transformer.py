"""The families whose layers are all ordinary attention."""

from pathlib import Path

from safetensors.torch import load_file, save_file

from model_fixtures.fixture import TEXT_CONFIG, Config, Fixture, edit_config
from model_fixtures.vision import ENCODER, TOKEN_IDS

DENSE = TEXT_CONFIG | {"head_dim": 32, "intermediate_size": 96}
LLAMA = DENSE | {"hidden_size": 96, "num_attention_heads": 3, "num_key_value_heads": 1}
QWEN3 = DENSE | {"rope_parameters": {"rope_type": "default", "rope_theta": 50000.0}}
QWEN3_MOE = QWEN3 | {"num_experts": 8, "num_experts_per_tok": 3, "moe_intermediate_size": 32}
GEMMA3 = DENSE | {
    "intermediate_size": 64,
    "query_pre_attn_scalar": 32,
    "sliding_window": 48,
    "rope_parameters": {
        "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 1e6},
        "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
    },
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 20000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 256,
}
YARN = {"rope_type": "yarn", "rope_theta": 50000.0, "factor": 4.0, "original_max_position_embeddings": 1024}
# The last pairs of a head turn with no axis of an image.
M_ROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 5000.0, "mrope_section": [9, 4, 3]}}
EVEN_M_ROPE = {"rope_parameters": M_ROPE["rope_parameters"] | {"mrope_section": [6, 5, 5]}}
GEMMA3_VISION = {
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "image_size": 8,
    "patch_size": 4,
}


def as_transformers_4(folder: Path) -> None:
    """Most published checkpoints have their RoPE settings in the older layout."""

    def edit(config: Config) -> None:
        text = config.get("text_config", config)
        rope = text.pop("rope_parameters")
        if "full_attention" in rope:
            text["rope_local_base_freq"] = rope["sliding_attention"]["rope_theta"]
            text["sliding_window_pattern"] = text.pop("layer_types").index("full_attention") + 1
            text.pop("_sliding_window_pattern", None)
            rope = rope["full_attention"]
        text["rope_theta"] = rope.pop("rope_theta")
        text["rope_scaling"] = None if rope == {"rope_type": "default"} else rope

    edit_config(folder, edit)


def publish_as_qwen3_vl_moe(folder: Path) -> None:
    """Its makers store each expert transposed, which transformers reads and does not write."""
    as_transformers_4(folder)
    path = folder / "model.safetensors"
    tensors = {
        name: (tensor.transpose(1, 2) if ".experts." in name else tensor).contiguous().clone()
        for name, tensor in load_file(path).items()
    }
    save_file(tensors, path, metadata={"format": "pt"})


FIXTURES = [
    Fixture("llama", "LlamaForCausalLM", LLAMA),
    Fixture(
        "llama-linear",
        "LlamaForCausalLM",
        LLAMA | {"rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 10000.0}},
    ),
    Fixture(
        "llama3",
        "LlamaForCausalLM",
        DENSE | {"rope_parameters": LLAMA3_ROPE, "tie_word_embeddings": True, "attention_bias": True},
        seed=1,
        adjust_files=as_transformers_4,
    ),
    Fixture("mistral", "MistralForCausalLM", DENSE | {"head_dim": 64, "sliding_window": 72}, seed=2),
    Fixture(
        "qwen2",
        "Qwen2ForCausalLM",
        TEXT_CONFIG | {"hidden_size": 128, "intermediate_size": 64, "tie_word_embeddings": True},
        seed=3,
        adjust_files=as_transformers_4,
    ),
    Fixture("qwen3", "Qwen3ForCausalLM", QWEN3, seed=4),
    Fixture("qwen3-yarn", "Qwen3ForCausalLM", QWEN3 | {"rope_parameters": YARN}, seed=4),
    Fixture("qwen3moe", "Qwen3MoeForCausalLM", QWEN3_MOE | {"norm_topk_prob": True}, seed=5),
    Fixture(
        "qwen3moe-fused",
        "Qwen3MoeForCausalLM",
        QWEN3_MOE | {"norm_topk_prob": False, "rope_parameters": YARN | {"attention_factor": 0.9}},
        seed=6,
        fused_experts=True,
    ),
    Fixture(
        "qwen3vl",
        "Qwen3VLForConditionalGeneration",
        {
            "text_config": QWEN3 | M_ROPE | {"num_hidden_layers": 3},
            "vision_config": ENCODER | {"depth": 3, "deepstack_visual_indexes": [0, 2]},
        }
        | TOKEN_IDS,
        seed=9,
    ),
    Fixture(
        "qwen3vlmoe",
        "Qwen3VLMoeForConditionalGeneration",
        {
            # Experts that are not square show whether they are stored transposed.
            "text_config": QWEN3_MOE | EVEN_M_ROPE | {"num_experts": 4, "moe_intermediate_size": 96},
            "vision_config": ENCODER | {"deepstack_visual_indexes": [1]},
        }
        | TOKEN_IDS,
        seed=10,
        adjust_files=publish_as_qwen3_vl_moe,
    ),
    Fixture("gemma3", "Gemma3ForCausalLM", GEMMA3 | {"num_hidden_layers": 7}, seed=7),
    Fixture(
        "gemma3-wrapped",
        "Gemma3ForConditionalGeneration",
        {
            "text_config": GEMMA3 | {"layer_types": ["sliding_attention", "full_attention"]},
            "vision_config": GEMMA3_VISION,
            "mm_tokens_per_image": 1,
        },
        seed=8,
        adjust_files=as_transformers_4,
    ),
]
