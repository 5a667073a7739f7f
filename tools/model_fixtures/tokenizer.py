"""The byte-level tokenizer and ChatML template that every tiny checkpoint carries."""

import json
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SPECIAL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
END_OF_TEXT = 0
END_OF_TURN = 2
MERGES = "Ġ t,Ġ a,h e,i n,r e,o n,Ġt he,e r,Ġ s,a t,Ġ w,Ġ o,e n,Ġ c,i t,i s,a n,o r,e s,Ġ b,e d,Ġ f,in g,Ġ p,o u,Ġa n,a l,a r,Ġt o"
VOCABULARY_SIZE = 288
# In a model that sees, these take the place of the last merges.
IMAGE_TOKENS = ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>"]

TEMPLATE = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
TEMPLATE_WITH_IMAGES = (
    "{% macro show(content) %}{% for part in ([{'text': content}] if content is string else content) %}"
    "{{ part['text'] if 'text' in part else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}{% endmacro %}"
) + TEMPLATE.replace("message['content']", "show(message['content'])")


def write_tokenizer(folder: Path, sees: bool = False) -> None:
    merges = [(left, right) for left, right in (merge.split(" ") for merge in MERGES.split(","))]
    added = IMAGE_TOKENS if sees else []
    merges = merges[: len(merges) - len(added)]
    pieces = (
        SPECIAL_TOKENS + sorted(pre_tokenizers.ByteLevel.alphabet()) + [left + right for left, right in merges] + added
    )
    assert len(pieces) == VOCABULARY_SIZE
    tokenizer = Tokenizer(models.BPE({piece: index for index, piece in enumerate(pieces)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL_TOKENS + added)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": SPECIAL_TOKENS[END_OF_TEXT],
        "eos_token": SPECIAL_TOKENS[END_OF_TURN],
        "add_bos_token": False,
        "chat_template": TEMPLATE_WITH_IMAGES if sees else TEMPLATE,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=2) + "\n")
