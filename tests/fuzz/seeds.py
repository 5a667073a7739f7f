"""seeds.py TARGET FOLDER: writes a target's first inputs to FOLDER/seeds, and its dictionary to FOLDER/dictionary.

The inputs come from the fixtures and cases of the other tests. The words are the strings in the parser's source.
"""

import io
import json
import random
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tests" / "support"), str(ROOT / "tests" / "e2e")]

import gguf  # noqa: E402
import schema_cases  # noqa: E402
import template_cases  # noqa: E402
import test_jinja  # noqa: E402
import test_openai_mutations  # noqa: E402
import test_tokenizers  # noqa: E402
import tokenizer_checks  # noqa: E402
import tokenizers  # noqa: E402
from PIL import Image  # noqa: E402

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


def gguf_headers():
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.gguf"
        for folder in sorted(MODELS.iterdir()):
            subprocess.run([ROOT / "build/fuzz/tests/fuzz/convert_fixture", folder, path], check=True)
            yield path.read_bytes()[: gguf.GGUFReader(path).data_offset]


def safetensors():
    for weights in sorted(MODELS.glob("*/model.safetensors")):
        paths = [weights.with_name(f"{kind}config.json") for kind in ("", "generation_", "preprocessor_")]
        data = weights.read_bytes()
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        yield joined(*(json.loads(path.read_bytes()) if path.exists() else {} for path in paths), header)


def reply():
    texts = [text for text in strings_in("tests/chat/reply_test.cpp") if re.search(rb"<t|<f|\[[AT]|\{\"", text)]
    for number, text in enumerate(texts):
        syntax = 1 if b"<f" in text else 5 if b"_ID]" in text else 3 if b"[A" in text else 4 if b"[T" in text else 0
        yield from (bytes([syntax, flags]) + text for flags in (0, 2 + number % 16 // 4 * 4))
        yield bytes([number % 7, 4]) + text


def edits():
    """In the form that support/edits.h reads: each field's place, and a value for it."""
    yield b""
    yield from (struct.pack("<BHI", 68, at, value) for at in range(0, 84, 4) for value in (1, 2**32 - 1))
    yield struct.pack("<BIHB", 9, 4200, 4096, 0xFF)


def cache_entry():
    for repair in (0, 1):
        yield from (bytes([repair]) + edit + b"\n----\npage0-3-" + b"0f" * 16 for edit in edits())
    yield "\0\n----\ncheckpoint-128-" + "a1" * 16


def state_blob():
    yield from (bytes([number % 2, repair]) + edit for repair in (0, 2) for number, edit in enumerate(edits()))


def image():
    picture = Image.frombytes("RGBA", (9, 5), random.Random(0).randbytes(9 * 5 * 4))
    forms = [("JPEG", mode, {"progressive": flag}) for mode in ("L", "RGB", "CMYK") for flag in (False, True)]
    forms += [("PNG", mode, {}) for mode in ("1", "P", "LA", "RGBA")]
    forms += [("WEBP", "RGBA", {"lossless": flag}) for flag in (False, True)]
    forms += [("WEBP", "RGBA", {"save_all": True, "append_images": [picture.rotate(180)]})]
    for number, (kind, mode, options) in enumerate(forms):
        exif, file = Image.Exif(), io.BytesIO()
        exif.endian, exif[0x112] = "<>"[number % 2], number % 8 + 1
        picture.convert(mode).save(file, kind, exif=exif.tobytes(), **options)
        yield from (file.getvalue(), exif.tobytes())


def event_stream():
    for end in ("\n", "\r", "\r\n"):
        yield end.join(
            ["\ufeff: hello", "retry: 50", "id: 7", "event: message", "data: {", "data:}", "", "data", "", ""]
        )


def request():
    bodies = test_openai_mutations.BODIES
    call = {"type": "tool_use", "id": "a", "name": "weather", "input": {"town": "Oslo"}}
    messages = {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            {"role": "user", "content": [{"type": "document", "source": {"type": "text", "data": "Hi"}}]},
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm", "signature": "YQ=="}, call]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "rain"}]},
        ],
        "tools": [{"name": "weather", "description": "Rain", "input_schema": test_openai_mutations.SCHEMA}],
        "tool_choice": {"type": "auto"},
        "thinking": {"type": "enabled", "budget_tokens": 2},
        "stop_sequences": ["x"],
        "max_tokens": 9,
    }
    settings = {**test_openai_mutations.SAMPLING, "n_predict": 3, "n_probs": 2, "n_indent": 1, "return_progress": True}
    others = {
        "/v1/messages": messages,
        "/v1/messages/count_tokens": messages,
        "/v1/responses/input_tokens": bodies["/v1/responses"],
        "/completion": {"prompt": [[5, "b"], {"prompt_string": "a"}], "response_fields": ["a/b"], **settings},
        "/infill": {"input_prefix": "a\n", "input_suffix": "b", "input_extra": [{"filename": "f", "text": "c"}]},
        "/tokenize": {"content": "é", "with_pieces": True, "parse_special": False},
        "/detokenize": {"tokens": [1, 200]},
        "/apply-template": bodies["/v1/chat/completions"],
    }
    for path, body in (bodies | others).items():
        yield from (joined(path, body | {"stream": stream}) for stream in (False, True))


# Each target's seeds, and the sources of its parser.
TARGETS = {
    "jinja": (jinja, ["src/text/jinja/*.cpp"]),
    "grammar": (grammar, ["src/text/grammar/gbnf.cpp", "src/text/grammar/regex_syntax.cpp"]),
    "schema": (schema, ["src/text/grammar/schema/*.cpp", "src/text/grammar/regex_syntax.cpp"]),
    "tokenizer": (tokenizer, ["src/text/tokenizer/*.cpp"]),
    "gguf": (gguf_headers, ["src/models/**/*.cpp", "src/package/*.cpp", "src/text/tokenizer/vocabulary_gguf.cpp"]),
    "safetensors": (safetensors, ["src/formats/safetensors_reader.cpp", "src/models/**/*.cpp", "src/package/*.cpp"]),
    "reply": (reply, ["src/chat/*call*", "src/chat/reply_syntax.*", "tests/chat/reply_rig.h"]),
    "image": (image, ["src/images/*.cpp"]),
    "event_stream": (event_stream, ["src/agent/mcp/event_stream.cpp"]),
    "cache_entry": (cache_entry, ["src/memory/disk/entry.cpp"]),
    "state_blob": (state_blob, []),
    "request": (
        request,
        ["src/server/*.cpp", *(f"src/server/{api}/*.cpp" for api in ("openai", "anthropic", "llama"))],
    ),
}


def main(target, folder):
    seeds, sources = TARGETS[target]
    (folder / "seeds").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (folder / "seeds" / str(number)).write_bytes(seed if isinstance(seed, bytes) else seed.encode(errors="replace"))
    words = sorted({word for word in strings_in(*sources) if 1 < len(word) <= 48 and b" " not in word})
    lines = ('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in words)
    (folder / "dictionary").write_text("# libFuzzer refuses an empty file.\n" + "".join(lines))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
