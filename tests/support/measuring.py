"""What the tests of perplexity share."""

import re
from pydoc_data.topics import topics


def write_english(path, characters):
    path.write_text("\n\n".join(topics[name] for name in sorted(topics))[:characters], encoding="utf-8")
    return path


def figure(result, label):
    """The number after a label, in the output of benthic or of llama-perplexity."""
    return float(re.search(re.escape(label) + r"\s*[:=]\s*(-?[\d.]+)", result.stdout + result.stderr)[1])


def logits_hash(result):
    return re.search(r"^Logits hash: ([0-9a-f]{32})$", result.stdout, re.MULTILINE)[1]
