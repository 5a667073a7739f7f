"""Texts that stress a tokenizer, and the comparison with the tokenizers library."""

import functools
import json
import random
import unicodedata
from pathlib import Path
from pydoc_data.topics import topics

import gguf

WHITE_SPACE = " \t\n\r\x0b\x0c\x85\xa0\u1680\u180e\u2003\u200b\u2028\u2029\u202f\u205f\u3000\ufeff\x1c"
FRAGMENTS = [
    *WHITE_SPACE,
    *"aAzZ09'/.,<>|▁\0",
    *[
        "  ",
        "\r\n",
        "\n\n",
        "'s",
        "'S",
        "'ſ",
        "'re",
        "'LL",
        "'d",
        "the",
        "The",
        "HTTPServer",
        "ǅ",
        "ʰ",
        "1234",
        "²",
        "Ⅷ",
    ],
    *["٣", "é", "e\u0301", "\u0301", "\u0323\u0307", "\u212b", "\u0958", "\u1100", "\u1161", "\u11a8", "\u11a7", "가"],
    *[
        "हिन्दी",
        "\u09c7",
        "\u09be",
        "\u0f73",
        "漢字",
        "か\u3099",
        "。",
        "😀",
        "👩\u200d💻",
        "\ufe0f",
        "\ufffd",
        "\U0010ffff",
    ],
    *["<s>", "</s>", "<|im_end|>", "<|endoftext|>", "<|im_", "</think>", "<table>", "[INST]", "<0x41>"],
]
WRITTEN = [
    "",
    " ",
    "Hello, world! It's 12345.678 o'clock; I'LL GO.",
    "深海には光が届かない。海底的生物靠化学能生存。심해에는 빛이 닿지 않는다.",
    "Глубина 11 034 м. البحر عميق. ทะเลลึก. समुद्र गहरा है। Biển sâu thẳm.",
    "🐙🦑 👨\u200d👩\u200d👧\u200d👦 🇯🇵 1\ufe0f\u20e3 👍🏽",
    *("a" + "\n" * count + "b" for count in range(1, 9)),
    *("a" + " " * count + "b" for count in range(1, 40)),
]


@functools.cache
def stable_characters():
    """Those on whose properties every version of Unicode in use agrees: the libraries each have their own tables."""
    old = unicodedata.ucd_3_2_0
    characters = map(chr, range(0x20100))
    return [c for c in characters if old.category(c) == unicodedata.category(c) and old.category(c) not in ("Cn", "Cs")]


def random_texts(count, seed):
    generator = random.Random(seed)
    pools = [FRAGMENTS, FRAGMENTS, FRAGMENTS, stable_characters()[:7000], stable_characters()]
    return ["".join(generator.choices(generator.choice(pools), k=generator.randint(1, 24))) for _ in range(count)]


def sample_texts(random_count):
    prose = [text[:3000] for _, text in sorted(topics.items())[:10]]
    code = Path(json.decoder.__file__).read_text()
    return [*WRITTEN, *prose, code, *random_texts(random_count, seed=1)]


def long_texts(length):
    """Each is one huge word, or makes a pattern backtrack, or has marks that NFC must reorder."""
    units = ("a", "A", " ", "\n", " \n", "1", "!", "漢", "<|", "\u0301\u0323")
    return [unit * (length // len(unit)) for unit in units]


def encode(tool, model, texts):
    return json.loads(tool("tokenizer_probe")("encode", model, input=json.dumps(texts)).stdout)


def assert_ids(tool, model, texts, expected):
    results = encode(tool, model, texts)
    pairs = zip(texts, results, expected, strict=True)
    wrong = [(text[:200], result["ids"][:50], ids[:50]) for text, result, ids in pairs if result["ids"] != ids]
    assert not wrong, f"{len(wrong)} texts differ; the shortest is {ascii(min(wrong, key=lambda item: len(item[0])))}"
    return results


def reference_ids(reference, texts):
    return [encoding.ids for encoding in reference.encode_batch_fast(texts, add_special_tokens=False)]


def convert(tool, folder, path, rows=0):
    tool("tokenizer_probe")("convert", folder, path, rows)
    return path


def assert_same_ids_from_both_formats(tool, folder, reference, texts, scratch):
    expected = reference_ids(reference, texts)
    assert_ids(tool, folder, texts, expected)
    assert_ids(tool, convert(tool, folder, scratch / "converted.gguf"), texts, expected)


def write_gguf(path, model, splitter, tokens, types, merges=None, scores=None):
    """A tokenizer in a GGUF file that benthic did not write."""
    writer = gguf.GGUFWriter(path, "no-such-family")
    writer.add_tokenizer_model(model)
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    if merges:
        writer.add_token_merges(merges)
    if scores:
        writer.add_token_scores(scores)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def write_byte_level_gguf(path, reference, splitter):
    tokens = [reference.id_to_token(token) for token in range(reference.get_vocab_size())]
    types = [gguf.TokenType.NORMAL] * len(tokens)
    for token, added in reference.get_added_tokens_decoder().items():
        types[token] = gguf.TokenType.CONTROL if added.special else gguf.TokenType.USER_DEFINED
    merges = [" ".join(pair) for pair in json.loads(reference.to_str())["model"]["merges"]]
    return write_gguf(path, "gpt2", splitter, tokens, types, merges=merges)
