"""Images, and text that has them in it."""

import base64
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeGuard

# As in benthic.h.
_TEXT, _IMAGE = 1, 2


@dataclass(frozen=True, repr=False)
class Image:
    """The bytes of a JPEG, PNG or WebP file. They are checked where they are used."""

    file: bytes

    def __post_init__(self) -> None:
        if not isinstance(self.file, bytes):
            raise TypeError(f"an image is made of bytes, not {type(self.file).__name__}; for a path, use Image.open")

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        return cls(Path(path).read_bytes())

    def __repr__(self) -> str:
        return f"<Image of {len(self.file)} bytes>"


Content: TypeAlias = str | Image | Sequence[str | Image]
"""A text, an image, or several in order."""


def has_image(value: object) -> TypeGuard[Content]:
    return any(isinstance(piece, Image) for piece in (value if isinstance(value, list | tuple) else [value]))


def _pieces(content: Content) -> Sequence[str | Image]:
    pieces = [content] if isinstance(content, str | Image) else list(content)
    for piece in pieces:
        if not isinstance(piece, str | Image):
            raise TypeError(f"content is made of texts and benthic.Image objects, not {type(piece).__name__}")
    return pieces


def parts_of(content: Content, errors: str = "strict") -> list[tuple[int, bytes]]:
    return [
        (_TEXT, piece.encode(errors=errors)) if isinstance(piece, str) else (_IMAGE, piece.file)
        for piece in _pieces(content)
    ]


def json_of(content: Content) -> str | list[dict[str, Any]]:
    if isinstance(content, str):
        return content
    # The library goes by the bytes, so the URI need not name a type.
    return [
        {"type": "text", "text": piece}
        if isinstance(piece, str)
        else {"type": "image_url", "image_url": {"url": "data:;base64," + base64.b64encode(piece.file).decode()}}
        for piece in _pieces(content)
    ]


def content_from(given: str | Sequence[Mapping[str, Any]]) -> Content:
    if isinstance(given, str):
        return given
    return tuple(
        part["text"] if part["type"] == "text" else Image(base64.b64decode(part["image_url"]["url"].partition(",")[2]))
        for part in given
    )
