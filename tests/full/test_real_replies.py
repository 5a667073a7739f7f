"""Real templates' calls on their makers' vocabularies, whose tokens span the joints of a call."""

import json

import pytest
import vocabularies
from reply_cases import assert_round_trips

MISTRAL = ["</s>", "[TOOL_CALLS]", "[ARGS]", "[THINK]", "[/THINK]"]


@pytest.mark.parametrize(
    "vocabulary, family, controls",
    [
        ("qwen2", "qwen2_5", ["<|im_end|>"]),
        ("qwen35", "qwen3", ["<|im_end|>"]),
        ("llama3", "llama3", ["<|eot_id|>"]),
        ("tekken", "mistral", MISTRAL),
        ("mistral", "mistral", MISTRAL),
    ],
)
def test_a_rendered_turn_is_allowed_and_read_back(tool, tmp_path, vocabulary, family, controls):
    tokenizer = vocabularies.BUILDERS[vocabulary]()
    tokenizer.add_special_tokens(controls)
    tokenizer.add_tokens(["</tool_call>"])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"eos_token": controls[0]}))
    assert_round_trips(tool, tmp_path, family, controls[0])
