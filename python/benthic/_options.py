"""The keyword options, and their form in the C interface. None, like no keyword, means the default."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict


class LoadOptions(TypedDict, total=False):
    context_size: int | None
    threads: int | None
    prefill_chunk: int | None
    kv_type: Literal["f16", "q8_0"] | None
    placement: Literal["packed", "mapped"] | None
    max_memory: int | None
    cache_ram: int | None
    cache_disk: int | None
    rope_scaling: Literal["none", "linear", "yarn"] | None
    rope_scale: float | None
    rope_base: float | None
    rope_original_context: int | None
    draft_model: str | os.PathLike[str] | None
    chat_template: str | None
    images: bool | None
    mmproj: str | os.PathLike[str] | None
    image_min_tokens: int | None
    image_max_tokens: int | None
    device: str | None
    gpu_layers: int | None
    cpu_expert_layers: int | None


class GenerateOptions(TypedDict, total=False):
    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repeat_penalty: float | None
    repeat_last_n: int | None
    presence_penalty: float | None
    frequency_penalty: float | None
    logit_bias: Mapping[int, float] | None
    seed: int | None
    stop: str | Sequence[str] | None
    ignore_eos: bool | None
    json_schema: str | Mapping[str, Any] | None
    strict_schema: bool | None
    grammar: str | None
    use_cache: bool | None


class TemplateOptions(TypedDict, total=False):
    thinking: bool | None
    template_arguments: str | Mapping[str, Any] | None
    date: int | None


class ChatOptions(GenerateOptions, TemplateOptions, total=False):
    reasoning_budget: int | None
    tool_choice: Literal["auto", "none", "required"] | None
    parallel_calls: bool | None


class AgentOptions(ChatOptions, total=False):
    max_rounds: int | None
    max_calls: int | None
    max_repeats: int | None
    tool_timeout_seconds: float | None
    max_result_bytes: int | None


def _texts(name: str, value: object) -> list[str]:
    if isinstance(value, Mapping) and name == "logit_bias":
        return [f"{token}={bias}" for token, bias in value.items()]
    if isinstance(value, Mapping):
        return [json.dumps(dict(value))]
    if isinstance(value, bool):
        return [json.dumps(value)]
    if isinstance(value, Sequence) and not isinstance(value, str) and name == "stop":
        return [str(text) for text in value]
    return [os.fspath(value) if isinstance(value, os.PathLike) else str(value)]


def pairs(options: Mapping[str, object]) -> list[tuple[str, str]]:
    return [(name, text) for name, value in options.items() if value is not None for text in _texts(name, value)]
