"""What the fixtures that see share: a tiny encoder, a processor, and conversations with images."""

from pathlib import Path
from typing import Any
from unittest import mock

import torch
import transformers
from transformers.models.qwen4_exp import modeling_qwen4_exp

from model_fixtures.expected import write_expected
from model_fixtures.tokenizer import IMAGE_TOKENS, VOCABULARY_SIZE

IMAGES = Path(__file__).resolve().parents[2] / "tests" / "fixtures" / "images"

# Heads of 24 values have to be padded for attention, as the real ones of 72 do.
ENCODER = {
    "depth": 2,
    "hidden_size": 48,
    "intermediate_size": 56,
    "num_heads": 2,
    "patch_size": 4,
    "num_position_embeddings": 36,
    "out_hidden_size": 64,
}
START, END, PAD = range(VOCABULARY_SIZE - len(IMAGE_TOKENS), VOCABULARY_SIZE)
TOKEN_IDS = {"vision_start_token_id": START, "vision_end_token_id": END, "image_token_id": PAD, "video_token_id": 301}
PROCESSOR = {
    "patch_size": 4,
    "size": {"shortest_edge": 12 * 64, "longest_edge": 80 * 64},
    "image_mean": [0.48, 0.46, 0.41],
    "image_std": [0.27, 0.26, 0.28],
}

# A role, then texts and the names of files. tests/package/images_test.cpp has the same.
CONVERSATIONS = {
    "one": [["user", "wide.png", "What is it?"]],
    "several": [
        ["user", "Of ", "tall.jpg", "small.webp", " and ", "wide.png", ", which is red?"],
        ["assistant", "The tall one."],
        ["user", "And then, on an island in the south?"],
    ],
}


def write_processor(folder: Path) -> None:
    transformers.Qwen2VLImageProcessor(**PROCESSOR).save_pretrained(folder)


def part_of(text: str) -> dict[str, str]:
    is_file = text.endswith((".png", ".jpg", ".webp"))
    return {"type": "image", "path": str(IMAGES / text)} if is_file else {"type": "text", "text": text}


def ties_to_the_lowest_block() -> Any:
    """Sparse attention often scores several blocks zero, and transformers picks among them in no fixed way."""
    select = modeling_qwen4_exp.select_compression_indices

    def in_order(scores: Any, *arguments: Any, **options: Any) -> Any:
        return select(scores - 1e-20 * torch.arange(scores.shape[-1]), *arguments, **options)

    return mock.patch.object(modeling_qwen4_exp, "select_compression_indices", in_order)


@torch.no_grad()
def write_expected_with_images(folder: Path, model: Any) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    processor = transformers.Qwen3VLProcessor(
        transformers.Qwen2VLImageProcessor.from_pretrained(folder),
        tokenizer,
        transformers.Qwen3VLVideoProcessor(),
        chat_template=tokenizer.chat_template,
    )
    for name, turns in CONVERSATIONS.items():
        messages = [{"role": role, "content": [part_of(part) for part in parts]} for role, *parts in turns]
        inputs = processor.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        )
        with ties_to_the_lowest_block():
            logits = model(**inputs, use_cache=False).logits[0]
        write_expected(folder, inputs["input_ids"][0].tolist(), logits.log_softmax(dim=-1).numpy(), f"expected-{name}")
