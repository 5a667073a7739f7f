"""A real Llama checkpoint that recites given replies, for tests that reach a model only by its path.

Each piece of a reply is one token, and the weights are a table from a token to the next. The template opens the
assistant's Nth turn with a token of its own, which leads to the Nth reply. A piece that comes again makes a loop.
"""

import json

import numpy as np
import safetensors.numpy
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers

WIDTH = 64
CONTEXT = 1 << 20
MOST_TURNS = 8
ENDER = "<|im_end|>"
MARKERS = ("<think>", "</think>")
TEMPLATE = """
{%- set seen = namespace(turns=0) %}
{%- for message in messages %}
  {{- '<|im_start|>' + message.role + '\n' }}
  {%- if message.role == 'assistant' %}
    {{- '<|turn' ~ seen.turns ~ '|>' }}
    {%- set seen.turns = seen.turns + 1 %}
    {%- if message.reasoning_content %}{{ '<think>' + message.reasoning_content + '</think>' }}{% endif %}
  {%- endif %}
  {{- message.content + '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n<|turn' ~ seen.turns ~ '|>' }}{% endif %}"""


def calls(name, first=None, second=None):
    """The pieces of one or two calls to a tool, given their arguments."""
    pieces = []
    for arguments in [first or {}] + ([] if second is None else [second]):
        pieces.append(("\n" if pieces else "") + f'<tool_call>{{"name": "{name}"')
        pieces.append(f', "arguments": {json.dumps(arguments, ensure_ascii=False)}}}</tool_call>')
    return pieces


def write_reciter(folder, *replies):
    """Each reply is a list of pieces. Later turns are empty."""
    spelling = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)

    def spelt(piece):
        return piece if piece in MARKERS else spelling.pre_tokenize_str(piece)[0][0]

    turns = [f"<|turn{number}|>" for number in range(MOST_TURNS)]
    chains = [[turn, *map(spelt, reply)] for turn, reply in zip(turns, replies, strict=False)]
    words = sorted(pre_tokenizers.ByteLevel.alphabet()) + [word for chain in chains for word in chain[1:]]
    words = [word for word in dict.fromkeys(words) if word not in MARKERS]
    tokenizer = Tokenizer(models.BPE({word: index for index, word in enumerate(words)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|im_start|>", ENDER, *turns])
    tokenizer.add_tokens([AddedToken(marker, normalized=False) for marker in MARKERS])
    ids = tokenizer.get_vocab()

    following = {}
    for chain in chains:
        for word, after in zip(chain, chain[1:], strict=False):
            assert following.setdefault(word, after) == after, f"{word} is followed by two different pieces"
    # Channel 0 stands for every token that ends the turn. The ender is the second choice everywhere.
    embeddings = np.zeros((len(ids), WIDTH), np.float32)
    head = np.zeros_like(embeddings)
    embeddings[:, 0] = 1
    head[ids[ENDER]] = 4
    for channel, (word, after) in enumerate(following.items(), 1):
        embeddings[ids[word]] = np.eye(WIDTH)[channel]
        head[ids[after], channel] = 8

    tensors = {"model.embed_tokens.weight": embeddings, "lm_head.weight": head}
    for name in ("norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"):
        tensors[f"model.{name}.weight"] = np.ones(WIDTH, np.float32)
    for name in ("self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"):
        tensors[f"model.layers.0.{name}_proj.weight"] = np.zeros((WIDTH, WIDTH), np.float32)
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "max_position_embeddings": CONTEXT,
        "rms_norm_eps": 1e-6,
        "rope_theta": 10000.0,
        "tie_word_embeddings": False,
        "vocab_size": len(ids),
        "eos_token_id": ids[ENDER],
    }
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": ENDER, "chat_template": TEMPLATE}))
    return folder
