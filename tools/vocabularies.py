"""Real vocabularies from their makers' packages, as tokenizer.json. transformers does the converting."""

import importlib.metadata
from collections.abc import Callable
from pathlib import Path

from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, processors


def package_file(package: str, name: str) -> str:
    return str(importlib.metadata.distribution(package).locate_file(name))


def llama3() -> Tokenizer:
    from transformers.convert_slow_tokenizer import TikTokenConverter

    tokenizer: Tokenizer = TikTokenConverter(
        package_file("llama-models", "llama_models/llama3/tokenizer.model"),
        extra_special_tokens=["<|begin_of_text|>", "<|end_of_text|>", "<|eot_id|>"],
    ).converted()
    begin = processors.TemplateProcessing("<|begin_of_text|> $A", special_tokens=[("<|begin_of_text|>", 128000)])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), begin])
    return tokenizer


def qwen(pattern: str) -> Tokenizer:
    from transformers.convert_slow_tokenizer import TikTokenConverter

    tokenizer: Tokenizer = TikTokenConverter(
        package_file("qwen-agent", "qwen_agent/utils/qwen.tiktoken"),
        pattern=pattern,
        extra_special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
    ).converted()
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.model.ignore_merges = False
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ("<think>", "</think>", "<tool_call>")])
    return tokenizer


def qwen2() -> Tokenizer:
    from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

    return qwen(PRETOKENIZE_REGEX)


def qwen35() -> Tokenizer:
    """Qwen3.5's splitter on Qwen2's tokens."""
    from transformers.models.qwen3_5.tokenization_qwen3_5 import PRETOKENIZE_REGEX

    return qwen(PRETOKENIZE_REGEX)


def tekken() -> Tokenizer:
    from transformers.integrations.mistral.tokenizer import MistralConverter

    tokenizer: Tokenizer = MistralConverter(
        package_file("mistral-common", "mistral_common/data/tekken_240911.json")
    ).converted()
    return tokenizer


def sentencepiece_file() -> str:
    return package_file("mistral-common", "mistral_common/data/tokenizer.model.v1")


def mistral() -> Tokenizer:
    from sentencepiece import SentencePieceProcessor
    from transformers.tokenization_utils_base import generate_merges

    source = SentencePieceProcessor(sentencepiece_file())
    ids = {source.id_to_piece(token): token for token in range(len(source))}
    merges = generate_merges(ids, {piece: source.get_score(token) for piece, token in ids.items()})
    tokenizer = Tokenizer(models.BPE(ids, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    return tokenizer


def gemma_style() -> Tokenizer:
    """Gemma 3's pipeline and its added runs of white space, on Mistral's tokens."""
    tokenizer = mistral()
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    runs = [character * length for character in "\n\t" for length in range(1, 32)]
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in [*runs, "<table>", "</b>"]])
    return tokenizer


BUILDERS: dict[str, Callable[[], Tokenizer]] = {
    builder.__name__: builder for builder in (llama3, qwen2, qwen35, tekken, mistral, gemma_style)
}


def save(name: str, folder: Path) -> Tokenizer:
    tokenizer = BUILDERS[name]()
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer
