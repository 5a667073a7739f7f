"""Passages of a given number of tokens, cut from Python's help topics."""

import re
import subprocess
from pathlib import Path
from pydoc_data.topics import topics

from .command import Failure


class Prose:
    """No two passages overlap, so a cache gains nothing from one for another."""

    def __init__(self, program: Path, model: str) -> None:
        self.command = [str(program), "tokenize", model, "--count", "--no-bos"]
        self.words = re.sub(r"[-=*+]{3,}", " ", " ".join(dict.fromkeys(topics.values()))).split()

    def _tokens(self, words: int) -> int:
        return int(subprocess.check_output(self.command, input=" ".join(self.words[:words]).encode()))

    def take(self, tokens: int) -> str:
        """The next passage. It ends with a word, so it is within a few tokens of that length."""
        words = tokens
        for _ in range(3):
            if not self.words or words > len(self.words):
                raise Failure("the text has run out; ask for fewer tokens")
            words = max(1, round(words * tokens / self._tokens(words)))
        passage, self.words = self.words[:words], self.words[words:]
        return " ".join(passage)
