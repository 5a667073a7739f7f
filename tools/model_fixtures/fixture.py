"""Makes one tiny checkpoint and records what transformers computes from it."""

import json
import random
import shutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

from model_fixtures.expected import write_expected
from model_fixtures.tokenizer import END_OF_TEXT, END_OF_TURN, VOCABULARY_SIZE, write_tokenizer
from model_fixtures.vision import write_expected_with_images, write_processor

Config = dict[str, Any]

# Head sizes and widths are multiples of 32, so that Q8_0 weights and 8-bit KV work. The epsilon is large enough to matter.
TEXT_CONFIG: Config = {
    "vocab_size": VOCABULARY_SIZE,
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    "rms_norm_eps": 1e-3,
    "bos_token_id": END_OF_TEXT,
    "eos_token_id": END_OF_TURN,
    "pad_token_id": None,
}
LARGEST_BYTES = 1_000_000


@dataclass(frozen=True)
class Fixture:
    name: str
    model_class: str  # in transformers
    config: Config
    seed: int = 0  # fixtures with the same seed and shapes have the same weights and tokens
    length: int = 330  # into a third page of KV
    fused_experts: bool = False  # saves tensors as transformers holds them, not as the makers publish them
    adjust_model: Callable[[Any], None] | None = None  # after every parameter is randomised
    adjust_tokens: Callable[[list[int], Any], None] | None = None  # also takes the saved model
    adjust_files: Callable[[Path], None] | None = None  # before transformers reads them back


def randomise(name: str, parameter: Any, seed: int) -> None:
    """Keeps activations near unit size, with attention scores and logits spread enough for a fault to show."""
    generator = torch.Generator().manual_seed(zlib.crc32(f"{seed} {name}".encode()))
    noise = torch.randn(parameter.shape, generator=generator)
    if parameter.dim() == 1:
        sharpens = name.endswith(("q_norm.weight", "k_norm.weight"))
        # A norm's weight starts at whatever means "unchanged" to its family.
        parameter.add_(0.25 * noise + (0.3 if sharpens else 0.0))
        return
    gains = {"q_proj": 1.3, "k_proj": 1.3, "o_proj": 2.0, "embed_tokens": 1.5, "lm_head": 1.5, "mlp.gate.": 2.0}
    gains |= {"attn.qkv": 1.3, "pos_embed": 4.0, "patch_embed": 0.2}
    gain = next((gain for part, gain in gains.items() if part in name), 1.0)
    parameter.copy_(noise * gain / parameter.shape[-1] ** 0.5)


def edit_config(folder: Path, edit: Callable[[Config], None]) -> None:
    config = json.loads((folder / "config.json").read_text())
    edit(config)
    (folder / "config.json").write_text(json.dumps(config, indent=2, sort_keys=True) + "\n")


@torch.no_grad()
def write_fixture(fixture: Fixture, folder: Path) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(fixture.seed)
    transformers.logging.disable_progress_bar()
    model_class = getattr(transformers, fixture.model_class)
    model = model_class(model_class.config_class(**json.loads(json.dumps(fixture.config))))
    for name, parameter in model.named_parameters():
        randomise(name, parameter, fixture.seed)
    if fixture.adjust_model:
        fixture.adjust_model(model)

    shutil.rmtree(folder, ignore_errors=True)
    model.to(torch.bfloat16).save_pretrained(folder, save_original_format=not fixture.fused_experts)
    sees = hasattr(model.model, "visual")
    write_tokenizer(folder, sees)
    if sees:
        write_processor(folder)
    if fixture.adjust_files:
        fixture.adjust_files(folder)

    draw = random.Random(fixture.seed)
    tokens = [draw.randrange(3, VOCABULARY_SIZE) for _ in range(fixture.length)]
    saved, report = model_class.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    assert not report["missing_keys"], report
    if fixture.adjust_tokens:
        fixture.adjust_tokens(tokens, saved.eval())
    logits = saved.eval()(input_ids=torch.tensor([tokens]), use_cache=False).logits[0]
    write_expected(folder, tokens, logits.log_softmax(dim=-1).numpy())
    if sees:
        write_expected_with_images(folder, saved)

    size = max(file.stat().st_size for file in folder.iterdir())
    assert size < LARGEST_BYTES, f"a file of {fixture.name} takes {size} bytes"
    print(f"{fixture.name}: files of up to {size} bytes, logits with a deviation of {logits.std():.2f}")
