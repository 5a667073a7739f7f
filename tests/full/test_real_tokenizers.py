"""Token ids on the vocabularies of Llama 3, Qwen and Mistral, against tokenizers, SentencePiece and llama.cpp."""

import json
import unicodedata

import gguf
import pytest
import tokenizer_checks as checks
import vocabularies
from sentencepiece import SentencePieceProcessor

SPLITTERS = {"llama3": "llama-bpe", "qwen2": "qwen2", "qwen35": "qwen35", "tekken": "tekken"}


@pytest.fixture(scope="module")
def texts():
    return checks.sample_texts(5000)


@pytest.fixture(scope="module", params=vocabularies.BUILDERS)
def real(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    return request.param, folder, vocabularies.save(request.param, folder)


def test_ids_equal_the_reference(tool, real, texts, tmp_path):
    name, folder, reference = real
    checks.assert_same_ids_from_both_formats(tool, folder, reference, texts, tmp_path)
    if name in SPLITTERS:
        path = checks.write_byte_level_gguf(tmp_path / "other.gguf", reference, SPLITTERS[name])
        checks.assert_ids(tool, path, texts, checks.reference_ids(reference, texts))


def test_huge_words_give_the_reference_ids(tool, real):
    _, folder, reference = real
    texts = checks.long_texts(131072)
    checks.assert_ids(tool, folder, texts, checks.reference_ids(reference, texts))


def test_llama_cpp_reads_what_we_write(tool, llama_tool, real, tmp_path):
    _, folder, reference = real
    path = checks.convert(tool, folder, tmp_path / "ours.gguf", rows=reference.get_vocab_size() + 7)
    # Some builds of llama.cpp leave combining marks out of Tekken's words.
    text = "".join(c for c in "\n".join(checks.WRITTEN[2:14]) if not unicodedata.category(c).startswith("M"))
    (tmp_path / "text").write_text(text)
    output = llama_tool("llama-tokenize")("-m", path, "-f", tmp_path / "text", "--ids", "--no-escape").stdout
    assert json.loads(output) == reference.encode(text).ids


def test_a_gguf_with_scores_gives_the_ids_of_sentencepiece(tool, texts, tmp_path):
    source = SentencePieceProcessor(vocabularies.sentencepiece_file())
    ids = range(len(source))
    types = [gguf.TokenType.BYTE if source.is_byte(token) else gguf.TokenType.NORMAL for token in ids]
    types[:3] = gguf.TokenType.UNKNOWN, gguf.TokenType.CONTROL, gguf.TokenType.CONTROL
    tokens, scores = [source.id_to_piece(token) for token in ids], [source.get_score(token) for token in ids]
    path = checks.write_gguf(tmp_path / "scores.gguf", "llama", "default", tokens, types, scores=scores)

    # SentencePiece itself never matches control tokens.
    plain = [text for text in texts if "s>" not in text]
    results = checks.assert_ids(tool, path, plain, source.encode(plain))
    assert [result["decoded"] for result in results] == [text.replace("▁", " ") for text in plain]
