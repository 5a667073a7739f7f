"""seeds.py TARGET FOLDER: writes a target's first inputs to FOLDER/seeds, and its dictionary to FOLDER/dictionary.

The inputs come from the fixtures and cases of the other tests. The words are the strings in the parser's source.
"""

import json
import random
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tests" / "support"), str(ROOT / "tests" / "e2e")]

import schema_cases  # noqa: E402
import template_cases  # noqa: E402
import test_jinja  # noqa: E402
import test_tokenizers  # noqa: E402
import tokenizer_checks  # noqa: E402
import tokenizers  # noqa: E402

MODELS = ROOT / "tests" / "fixtures" / "models"
STRING = re.compile(r'R"\((.*?)\)"|(?<!\')"((?:[^"\\\n]|\\.)*)"', re.DOTALL)


def strings_in(*patterns):
    """The string literals of the C++ files that match."""
    for path in sorted(path for pattern in patterns for path in ROOT.glob(pattern)):
        for raw, plain in STRING.findall(re.sub(r"#include.*", "", path.read_text(encoding="utf-8"))):
            yield raw.encode() or plain.encode().decode("unicode_escape").encode("latin-1", "replace")


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def joined(*parts):
    return "\n----\n".join(part if isinstance(part, str) else compact(part) for part in parts)


def jinja():
    yield from ("{{ " + line + " }}" for line in test_jinja.EXPRESSIONS)
    yield from test_jinja.STATEMENTS
    yield from (text for text in strings_in("tests/text/jinja_test.cpp") if b"{%" in text)
    yield from (source for _, source in template_cases.trl_templates() if len(source) < 4096)


def grammar():
    yield from (text for text in strings_in("tests/text/grammar/*.cpp") if b"::=" in text)
    yield from schema_cases.PATTERNS
    yield from (text for text in strings_in("src/text/grammar/schema/formats.cpp") if b"[" in text)
    yield r"^(?=\p{L})(?!a|\u{1F600})(?<name>[\w\x41-\u00e9]{2,3}?|\P{N}+)\z"


def schema():
    yield from (compact(written) for written, _ in schema_cases.WRITTEN)
    yield from (compact(schema_cases.random_schema(random.Random(seed))) for seed in range(100))
    yield from (text for text in strings_in("tests/text/grammar/schema_test.cpp") if text.startswith(b'{"'))


def tokenizer():
    text = "<s> It's 12 e\u0301 深海 \n\n the<|im_end|> [INST] </s>"
    config = {"bos_token": "<s>", "eos_token": {"content": "</s>"}, "added_tokens_decoder": {"30": {"content": "</s>"}}}
    pipelines = [(tokenizers.normalizers.NFC(), splitter, "Ġ") for splitter in test_tokenizers.SPLITTERS.values()]
    pipelines += [(*steps, "▁") for steps in test_tokenizers.SENTENCEPIECE_PIPELINES.values()]
    for normalizer, splitter, space in pipelines:
        pieces = [space, *"theé1", "th", "the", space + "the", "<0x0A>", "<0x41>"]
        merges = [("t", "h"), ("th", "e"), (space, "the")]
        made = tokenizers.Tokenizer(
            tokenizers.models.BPE({piece: id for id, piece in enumerate(pieces)}, merges, byte_fallback=True)
        )
        made.normalizer = normalizer or tokenizers.normalizers.Sequence([])
        made.pre_tokenizer = splitter or tokenizers.pre_tokenizers.Sequence([])
        made.add_special_tokens(["<s>", tokenizers.AddedToken("<|im_end|>", lstrip=True)])
        made.add_tokens([tokenizers.AddedToken("[INST]", rstrip=True)])
        made.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", len(pieces))])
        yield joined(text, json.loads(made.to_str()), config, {"unk_token": "t"}, {"pad_token_id": [1]})
    yield joined("".join(tokenizer_checks.FRAGMENTS), (MODELS / "llama" / "tokenizer.json").read_text(encoding="utf-8"))


# Each target's seeds, and the sources of its parser.
TARGETS = {
    "jinja": (jinja, ["src/text/jinja/*.cpp"]),
    "grammar": (grammar, ["src/text/grammar/gbnf.cpp", "src/text/grammar/regex_syntax.cpp"]),
    "schema": (schema, ["src/text/grammar/schema/*.cpp", "src/text/grammar/regex_syntax.cpp"]),
    "tokenizer": (tokenizer, ["src/text/tokenizer/*.cpp"]),
}


def main(target, folder):
    seeds, sources = TARGETS[target]
    (folder / "seeds").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (folder / "seeds" / str(number)).write_bytes(seed if isinstance(seed, bytes) else seed.encode(errors="replace"))
    words = sorted({word for word in strings_in(*sources) if 1 < len(word) <= 48 and b" " not in word})
    lines = ('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in words)
    (folder / "dictionary").write_text("".join(lines))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
