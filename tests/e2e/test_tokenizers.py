"""Token ids against the tokenizers library: on two real vocabularies, and on small ones for every pipeline."""

import itertools
import json

import pytest
import tokenizer_checks as checks
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers
from tokenizers.pre_tokenizers import ByteLevel, Metaspace

REPOSITORIES = {"smollm": "HuggingFaceTB/SmolLM2-135M-Instruct", "gpt-2": "openai-community/gpt2"}
CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|"
LEAD = r"[^\r\n\p{L}\p{N}]?"
SPACES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
PATTERNS = {
    "llama-bpe": CONTRACTIONS + LEAD + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES,
    "qwen2": CONTRACTIONS + LEAD + r"\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES,
    "qwen35": CONTRACTIONS + LEAD + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*" + SPACES,
    "tekken": f"{LEAD}{UPPER}*{LOWER}+|{LEAD}{UPPER}+{LOWER}*" + r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*" + SPACES,
}
SPLITTERS = {
    "gpt-2": ByteLevel(add_prefix_space=False),
    "smollm": pre_tokenizers.Sequence([pre_tokenizers.Digits(True), ByteLevel(add_prefix_space=False)]),
    **{
        name: pre_tokenizers.Sequence(
            [pre_tokenizers.Split(Regex(pattern), "isolated"), ByteLevel(add_prefix_space=False, use_regex=False)]
        )
        for name, pattern in PATTERNS.items()
    },
}
SPACE_SIGNS = normalizers.Replace(" ", "▁")
SENTENCEPIECE_PIPELINES = {
    "prepend": (normalizers.Sequence([normalizers.Prepend("▁"), SPACE_SIGNS]), None),
    "gemma": (SPACE_SIGNS, pre_tokenizers.Split(" ", "merged_with_previous")),
    **{scheme: (None, Metaspace(prepend_scheme=scheme, split=False)) for scheme in ("first", "always", "never")},
}


@pytest.fixture(scope="module")
def texts():
    return checks.sample_texts(1500)


@pytest.fixture(scope="module", params=REPOSITORIES)
def real(request, hub_model):
    folder = hub_model(REPOSITORIES[request.param], files=("tokenizer.json", "tokenizer_config.json", "config.json"))
    return request.param, folder, Tokenizer.from_file(str(folder / "tokenizer.json"))


def train(pre_tokenizer, **options):
    """Trained without a splitter, so merges reach across words and a misplaced cut changes the ids."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    pairs = ["".join(pair) for pair in itertools.product(checks.FRAGMENTS, repeat=2)]
    tokenizer.train_from_iterator(pairs, trainers.BpeTrainer(vocab_size=9000, show_progress=False, **options))
    model = json.loads(tokenizer.to_str())["model"]
    return model["vocab"], [tuple(pair) for pair in model["merges"]]


@pytest.fixture(scope="module")
def byte_merges():
    return train(ByteLevel(add_prefix_space=False, use_regex=False), initial_alphabet=ByteLevel.alphabet())


@pytest.fixture(scope="module")
def character_merges():
    ids, merges = train(Metaspace(prepend_scheme="never", split=False), max_token_length=5)
    return ids | {f"<0x{byte:02X}>": len(ids) + byte for byte in range(256)}, merges


def check_small(tool, tokenizer, texts, folder):
    tokenizer.add_special_tokens(["<|im_end|>", AddedToken("<|endoftext|>", lstrip=True, normalized=False)])
    tokenizer.add_tokens([AddedToken("[INST]", rstrip=True, normalized=False), AddedToken("<|im_", normalized=False)])
    tokenizer.save(str(folder / "tokenizer.json"))
    checks.assert_same_ids_from_both_formats(tool, folder, tokenizer, texts, folder)


def test_real_vocabularies_give_the_reference_ids(tool, real, texts, tmp_path):
    _, folder, reference = real
    checks.assert_same_ids_from_both_formats(tool, folder, reference, texts, tmp_path)


def test_a_gguf_from_another_writer_gives_the_reference_ids(tool, real, texts, tmp_path):
    splitter, _, reference = real
    path = checks.write_byte_level_gguf(tmp_path / "other.gguf", reference, splitter)
    checks.assert_ids(tool, path, texts, checks.reference_ids(reference, texts))


def test_huge_words_give_the_reference_ids(tool, real):
    _, folder, reference = real
    texts = ["a" * 131072, *checks.long_texts(8192)]
    checks.assert_ids(tool, folder, texts, checks.reference_ids(reference, texts))


def test_decoding_and_offsets_equal_the_reference(tool, real, texts):
    _, folder, reference = real
    for text, result in zip(texts, checks.encode(tool, folder, texts), strict=True):
        assert result["decoded"] == reference.decode(result["ids"], skip_special_tokens=False)
        if result["decoded"] == text and len(text) < 200:
            # The reference counts characters, and gives a partial one the place of the whole.
            starts = [len(text.encode()[:offset].decode(errors="ignore")) for offset in result["offsets"]]
            assert starts == [start for start, _ in reference.encode(text).offsets]


def test_the_small_vocabulary_tells_all_splitters_apart(byte_merges, texts):
    tokenizer = Tokenizer(models.BPE(*byte_merges))
    outcomes = set()
    for splitter in SPLITTERS.values():
        tokenizer.pre_tokenizer = splitter
        outcomes.add(str(checks.reference_ids(tokenizer, texts)))
    assert len(outcomes) == len(SPLITTERS)


@pytest.mark.parametrize("splitter", SPLITTERS)
@pytest.mark.parametrize("nfc, ignore_merges", [(True, False), (False, True)])
def test_byte_level_pipelines(tool, byte_merges, texts, splitter, nfc, ignore_merges, tmp_path):
    ids, merges = byte_merges
    # Without every tenth merge, some tokens can be reached only by ignore_merges.
    kept = [merge for rank, merge in enumerate(merges) if rank % 10 != 9]
    tokenizer = Tokenizer(models.BPE(ids, kept, ignore_merges=ignore_merges))
    tokenizer.pre_tokenizer = SPLITTERS[splitter]
    tokenizer.normalizer = normalizers.NFC() if nfc else None
    check_small(tool, tokenizer, texts, tmp_path)


@pytest.mark.parametrize("pipeline", SENTENCEPIECE_PIPELINES)
def test_sentencepiece_pipelines(tool, character_merges, texts, pipeline, tmp_path):
    tokenizer = Tokenizer(models.BPE(*character_merges, byte_fallback=True))
    tokenizer.normalizer, tokenizer.pre_tokenizer = SENTENCEPIECE_PIPELINES[pipeline]
    check_small(tool, tokenizer, texts, tmp_path)
