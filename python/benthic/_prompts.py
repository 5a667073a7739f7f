"""Input with no template."""

import array
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from . import _native
from ._content import Image
from ._options import pairs


class Embeddings:
    """Rows of `Facts.input_embedding_size` numbers, which stand in a prompt for as many tokens."""

    def __init__(
        self, rows: Iterable[Iterable[float]], *, columns: int | None = None, token: int | None = None
    ) -> None:
        """With `columns`, they are a grid and take positions as an image does. As an id, each counts as `token`."""
        packed = [_packed(row) for row in rows]
        widths = {len(row) // 4 for row in packed}
        if len(widths) > 1:
            raise ValueError(f"the rows of the embeddings differ in width: {sorted(widths)}")
        self._arguments = (
            b"".join(packed),
            len(packed),
            max(widths, default=0),
            pairs({"columns": columns, "token": token}),
        )


def _packed(row: Any) -> bytes:
    try:
        view = memoryview(row)
    except (TypeError, ValueError):
        return array.array("f", row).tobytes()
    if view.ndim != 1:
        raise TypeError(f"embeddings have 2 dimensions, not {view.ndim + 1}")
    return view.tobytes() if view.format == "f" else array.array("f", row).tobytes()


Prompt: TypeAlias = str | Image | Embeddings | Sequence[int | str | Image | Embeddings]
"""Parts in order. A text is plain text, and one that comes first gets the model's BOS token if it uses one."""


def native_prompt(prompt: Prompt, tokenize: Callable[[str, bool], Sequence[int]]) -> _native.Prompt:
    """`tokenize` is told whether the text comes first."""
    if isinstance(prompt, bytes | bytearray):
        raise TypeError("a prompt is a text or a list of tokens, not bytes")
    made = _native.Prompt()
    kinds = (str, Image, Embeddings)
    parts: Iterable[Any] = [prompt] if isinstance(prompt, kinds) else prompt
    groups = itertools.groupby(parts, lambda part: isinstance(part, kinds))
    joined = (part for is_whole, group in groups for part in (group if is_whole else [list(group)]))
    for index, part in enumerate(joined):
        if isinstance(part, Image):
            made.add_image(part.file)
        elif isinstance(part, Embeddings):
            made.add_embeddings(*part._arguments)
        else:
            made.add_tokens(tokenize(part, index == 0) if isinstance(part, str) else part)
    return made
