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


# Of SmolLM2-135M-Instruct in Q8_0, at numerics version 1. Tuning may not change them.
PINNED_HASHES = {"f16": "acd6d7821a73a64a2b4480cfc7e4402c", "q8_0": "a3fba2ca1add91e82cf55b9a0a927db7"}


def pinned_run_hash(benthic, model, folder, kv, batch):
    """The logits' hash over 2,049 tokens of a text that depends on no package."""
    text = folder / "squares.txt"
    text.write_text(" ".join(f"The square of {number} is {number**2}." for number in range(500)))
    flags = ("-f", text, "-c", 2049, "--chunks", 1, "-ctk", kv, "-ctv", kv, "-b", batch)
    return logits_hash(benthic("perplexity", model, *flags))
