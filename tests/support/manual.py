"""Reads the README and the pages of docs/."""

import re
import shlex
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def inline(page, *kinds):
    return [child for block in blocks(page) for child in block.children or [] if child.type in kinds]


def links(page):
    return [token.attrs.get("href") or token.attrs["src"] for token in inline(page, "link_open", "image")]


def spans(page):
    return [token.content for token in inline(page, "code_inline")]


def anchors(page):
    """The headings' anchors, as GitHub spells them."""
    tokens = blocks(page)
    titles = [text.content for start, text in zip(tokens, tokens[1:], strict=False) if start.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def commands(page):
    """The words of each line of shell, in order."""
    texts = [block.content for block in blocks(page) if block.type == "code_block" or block.info == "sh"]
    lines = "".join(texts).replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]
