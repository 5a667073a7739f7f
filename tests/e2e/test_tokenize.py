"""`benthic tokenize`."""

import json
import os
import shutil
import socket

import pytest
import tokenizer_checks as checks
from tokenizers import Tokenizer, processors

TEXT = "Café 🐙\nline two<|im_end|>\n"


@pytest.fixture(scope="module")
def reference(smollm):
    return Tokenizer.from_file(str(smollm / "tokenizer.json"))


@pytest.fixture
def ids(benthic):
    return lambda *arguments, **options: json.loads(benthic("tokenize", *arguments, "--ids", **options).stdout)


def test_text_comes_from_an_argument_or_a_pipe(benthic, ids, smollm, reference):
    expected = reference.encode(TEXT).ids
    assert ids(smollm, TEXT) == ids("-m", smollm, "-p", TEXT) == ids(smollm, input=TEXT) == expected
    assert ids(smollm, "") == []
    assert benthic("tokenize", smollm, TEXT, "--count").stdout == f"{len(expected)}\n"


def test_the_standard_input_may_be_a_socket(ids, smollm, reference):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(TEXT.encode())
        ours.shutdown(socket.SHUT_WR)
        assert ids(smollm, stdin=theirs) == reference.encode(TEXT).ids


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_files_from_windows_give_the_same_ids(ids, smollm, reference, encoding, tmp_path):
    (tmp_path / "text").write_text(TEXT, encoding=encoding, newline="\r\n")
    assert ids(smollm, "-f", tmp_path / "text") == reference.encode(TEXT).ids


def test_a_folder_or_gguf_needs_only_a_tokenizer(ids, smollm, reference, tmp_path):
    shutil.copy(smollm / "tokenizer.json", tmp_path)
    assert ids(tmp_path, TEXT) == reference.encode(TEXT).ids
    assert ids(checks.write_byte_level_gguf(tmp_path / "a.gguf", reference, "smollm"), TEXT) == ids(tmp_path, TEXT)


def test_each_token_gets_one_line_of_valid_text(benthic, smollm, reference):
    lines = benthic("tokenize", smollm, os.fsdecode(b'Hi "\n\xe6')).stdout.splitlines()
    shown = {"Hi": '"Hi"', 'Ġ"': r'" \""', "Ċ": r'"\n"', "æ": r'"\xe6"'}
    assert lines == [f"{reference.token_to_id(token):>6}  {text}" for token, text in shown.items()]


def test_control_tokens_can_stay_text(ids, smollm):
    reference = Tokenizer.from_file(str(smollm / "tokenizer.json"))
    reference.encode_special_tokens = True
    assert ids(smollm, TEXT, "--no-parse-special") == reference.encode(TEXT).ids != ids(smollm, TEXT)


def test_bos_is_added_once_unless_refused(ids, smollm, tmp_path):
    reference = Tokenizer.from_file(str(smollm / "tokenizer.json"))
    reference.post_processor = processors.TemplateProcessing("<|im_start|> $A", special_tokens=[("<|im_start|>", 1)])
    reference.save(str(tmp_path / "tokenizer.json"))
    assert ids(tmp_path, "Hi") == ids(tmp_path, "<|im_start|>Hi") == reference.encode("Hi").ids
    assert ids(tmp_path, "Hi", "--no-bos") == reference.encode("Hi", add_special_tokens=False).ids


def test_bad_input_is_named(benthic, smollm, reference, tmp_path):
    (tmp_path / "latin").write_bytes(b"ok\ncaf\xe9")
    assert "0xE9 on line 2" in benthic.error("tokenize", smollm, "-f", tmp_path / "latin")
    assert "absent" in benthic.error("tokenize", smollm, "-f", tmp_path / "absent")
    assert "only one" in benthic.error("tokenize", smollm, "Hi", "-f", tmp_path / "latin")
    path = checks.write_byte_level_gguf(tmp_path / "a.gguf", reference, "mystery")
    assert 'splitter "mystery"' in benthic.error("tokenize", path, "Hi")
