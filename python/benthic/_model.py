"""A loaded model."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias, Unpack

from . import _native
from ._errors import Error, log_notices
from ._events import Result
from ._messages import Messages, fields_of
from ._options import ChatOptions, GenerateOptions, LoadOptions, TemplateOptions, pairs
from ._prompts import Prompt, native_prompt
from ._stream import Stream, raw_result
from ._tools import ToolLike, as_tool

Tools: TypeAlias = Iterable[ToolLike | Mapping[str, Any]]
"""A mapping is a tool's definition in OpenAI's form."""


@dataclass(frozen=True)
class Facts:
    architecture: str
    parameters: int
    context_size: int
    """The tokens that a sequence can really have, given the options and the memory."""
    trained_context_size: int
    vocabulary_size: int
    hidden_size: int
    input_embedding_size: int
    """The width of a row of input embeddings, which need not be `hidden_size`."""
    layers: int
    has_chat_template: bool
    sees_images: bool
    device: str


def _definition(given: ToolLike | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    tool = as_tool(given)
    return {
        "name": tool.name,
        "description": tool.description,
        "parameters": dict(tool.parameters),
        "strict": tool.strict,
    }


def _conversation(messages: Messages, tools: Tools) -> str:
    return json.dumps({"messages": fields_of(messages), "tools": [_definition(tool) for tool in tools]})


class Model:
    """Several threads may use one model at once. Their work is batched, and gives what it would have given alone."""

    def __init__(
        self,
        name: str | os.PathLike[str],
        *,
        on_download: Callable[[str, int, int], object] | None = None,
        **options: Unpack[LoadOptions],
    ) -> None:
        """Loads a GGUF file, a safetensors folder or owner/repo[:QUANT].

        `on_download(task, done, total)` hears, in bytes, of a download or a quantisation.
        """

        def on_progress(task: str, done: int, total: int) -> None:
            log_notices()
            if on_download:
                on_download(task, done, total)

        try:
            self._handle: _native.Model | None = _native.Model.load(os.fsencode(name), pairs(options), on_progress)
        finally:
            log_notices()
        self.facts = Facts(**self._loaded.facts())

    @property
    def prefill_chunk(self) -> int:
        """The most prompt tokens in one step. It changes the speed, never the output."""
        return self._loaded.prefill_chunk()

    @prefill_chunk.setter
    def prefill_chunk(self, tokens: int) -> None:
        self._loaded.set_prefill_chunk(tokens)

    def tokenize(self, text: str, *, control_tokens: bool = False, add_bos: bool = False) -> list[int]:
        """With `control_tokens`, text such as <|im_end|> becomes that token."""
        tokens = self._loaded.tokenize(text.encode(), pairs({"control_tokens": control_tokens, "add_bos": add_bos}))
        log_notices()
        return tokens

    def detokenize(self, tokens: Sequence[int]) -> str:
        return self._loaded.detokenize(tokens)

    def render(
        self, messages: Messages, *, tools: Tools = (), open_reply: bool = True, **options: Unpack[TemplateOptions]
    ) -> list[int]:
        """The tokens that `chat` would give the model; without `open_reply`, only as far as the last message."""
        return self._loaded.render(_conversation(messages, tools), pairs({**options, "open_reply": open_reply}))

    def generate(self, prompt: Prompt, **options: Unpack[GenerateOptions]) -> Result:
        """Continues the prompt."""
        return self.stream_generate(prompt, **options).result()

    def stream_generate(self, prompt: Prompt, **options: Unpack[GenerateOptions]) -> Stream:
        return Stream(self._loaded.generate(self._prompt(prompt), pairs(options)))

    def chat(self, messages: Messages, *, tools: Tools = (), **options: Unpack[ChatOptions]) -> Result:
        """Writes the assistant's next message. Its calls, if any, are for you to run; an `Agent` does that itself."""
        return self.stream_chat(messages, tools=tools, **options).result()

    def stream_chat(self, messages: Messages, *, tools: Tools = (), **options: Unpack[ChatOptions]) -> Stream:
        return Stream(self._loaded.chat(_conversation(messages, tools), pairs(options)))

    def logits(self, prompt: Prompt, *, last: int = 1) -> "list[memoryview[float]]":
        """The raw logits that follow each of the prompt's `last` tokens. `numpy.asarray` takes the rows, or one."""
        job = self._loaded.logits(self._prompt(prompt), pairs({"last": last}))
        values = memoryview(raw_result(job)["logits"]).cast("f")
        width = self.facts.vocabulary_size
        return [values[start : start + width] for start in range(0, len(values), width)]

    def save_state(self, prompt: Prompt) -> bytes:
        """The model's state after the prompt, with the prompt's tokens."""
        state: bytes = raw_result(self._loaded.save_state(self._prompt(prompt), []))["state"]
        return state

    def restore_state(self, state: bytes | bytearray | memoryview) -> Result:
        """Any input that starts with the result's tokens then reuses the state. A damaged or foreign one is refused."""
        return Stream(self._loaded.restore_state(bytes(state))).result()

    def clear_cache(self) -> None:
        """Forgets the prompts that are cached in memory."""
        self._loaded.clear_cache()

    def close(self) -> None:
        """The memory is freed once the model's agents and streams are gone too."""
        self._handle = None
        log_notices()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _prompt(self, prompt: Prompt) -> _native.Prompt:
        return native_prompt(prompt, lambda text, is_first: self.tokenize(text, add_bos=is_first))

    @property
    def _loaded(self) -> _native.Model:
        if handle := self._handle:
            return handle
        raise Error("invalid_argument", "the model is closed")
