"""What the library has to say when something is amiss."""

import logging

from . import _native


class Error(Exception):
    """A refusal or a failure. `kind` is a word such as "not_found", "malformed" or "context_overflow"."""

    __module__ = "benthic"

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return self.message


def log_notices() -> None:
    for line in _native.take_notices():
        logging.getLogger("benthic").warning("%s", line)
