"""The metadata and tensors of each model shape, with GGUF's names."""

from collections.abc import Callable
from dataclasses import dataclass, field

# Layers add little to the residual, so it stays close to the token's own embedding and routers spread over experts.
OUTPUT_GAIN = 0.25


class Wide(list[int]):
    """An array that is stored as uint64."""


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]  # the contiguous dimension first
    deviation: float
    mean: float = 0
    quantized: bool = True


@dataclass
class Shape:
    architecture: str
    layers: int
    hidden: int
    vocabulary: int
    default_type: str = "Q4_K_M"
    keys: dict[str, int | float | str | list[int]] = field(default_factory=dict)  # without the architecture's prefix
    tensors: list[Tensor] = field(default_factory=list)

    def matrix(self, name: str, *shape: int, gain: float = 1, quantized: bool = True) -> None:
        self.tensors.append(Tensor(f"{name}.weight", shape, gain / shape[0] ** 0.5, quantized=quantized))

    def norms(self, prefix: str, width: int, *names: str) -> None:
        self.tensors += [Tensor(f"{prefix}{name}.weight", (width,), 0.05, 1, quantized=False) for name in names]

    def prefixes(self) -> list[str]:
        return [f"blk.{layer}." for layer in range(self.layers)]

    def embeddings(self, *, tied: bool) -> None:
        self.matrix("token_embd", self.hidden, self.vocabulary, gain=1 if tied else self.hidden**0.5)
        if not tied:
            self.matrix("output", self.hidden, self.vocabulary)

    def attention(self, prefix: str, heads: int, kv_heads: int, size: int, *, gated: bool = False) -> None:
        self.keys |= {
            "attention.head_count": heads,
            "attention.head_count_kv": kv_heads,
            "attention.key_length": size,
            "attention.value_length": size,
        }
        self.matrix(f"{prefix}attn_q", self.hidden, heads * size * (2 if gated else 1))
        self.matrix(f"{prefix}attn_k", self.hidden, kv_heads * size)
        self.matrix(f"{prefix}attn_v", self.hidden, kv_heads * size)
        self.matrix(f"{prefix}attn_output", heads * size, self.hidden, gain=OUTPUT_GAIN)
        self.norms(prefix, size, "attn_q_norm", "attn_k_norm")

    def delta_net(self, prefix: str, key_heads: int, value_heads: int, size: int) -> None:
        self.keys |= {
            "full_attention_interval": 4,
            "ssm.conv_kernel": 4,
            "ssm.state_size": size,
            "ssm.group_count": key_heads,
            "ssm.time_step_rank": value_heads,
            "ssm.inner_size": value_heads * size,
        }
        channels = (2 * key_heads + value_heads) * size
        self.matrix(f"{prefix}attn_qkv", self.hidden, channels)
        self.matrix(f"{prefix}attn_gate", self.hidden, value_heads * size)
        self.matrix(f"{prefix}ssm_conv1d", 4, channels, quantized=False)
        self.matrix(f"{prefix}ssm_alpha", self.hidden, value_heads)
        self.matrix(f"{prefix}ssm_beta", self.hidden, value_heads)
        # SiLU gives this output a part that every token shares, which would make the routers favour a few experts.
        self.matrix(f"{prefix}ssm_out", value_heads * size, self.hidden, gain=OUTPUT_GAIN / 8)
        self.norms(prefix, size, "ssm_norm")
        self.tensors.append(Tensor(f"{prefix}ssm_dt.bias", (value_heads,), 0.5, -1, quantized=False))
        self.tensors.append(Tensor(f"{prefix}ssm_a", (value_heads,), 0.05, -0.3, quantized=False))

    def feed_forward(self, prefix: str, width: int, *experts: int, suffix: str = "") -> None:
        self.matrix(f"{prefix}ffn_gate{suffix}", self.hidden, width, *experts)
        self.matrix(f"{prefix}ffn_up{suffix}", self.hidden, width, *experts)
        self.matrix(f"{prefix}ffn_down{suffix}", width, self.hidden, *experts, gain=OUTPUT_GAIN)

    def mixture(self, prefix: str, experts: int, used: int, width: int, *, shared: bool) -> None:
        self.keys |= {"expert_count": experts, "expert_used_count": used, "expert_feed_forward_length": width}
        self.matrix(f"{prefix}ffn_gate_inp", self.hidden, experts, quantized=False)
        self.feed_forward(prefix, width, experts, suffix="_exps")
        if shared:
            self.keys["expert_shared_feed_forward_length"] = width
            self.matrix(f"{prefix}ffn_gate_inp_shexp", self.hidden, quantized=False)
            self.feed_forward(prefix, width, suffix="_shexp")


HYBRID_POSITIONS: dict[str, int | float | list[int]] = {
    "context_length": 262144,
    "rope.freq_base": 1e7,
    "rope.dimension_count": 64,
    "rope.dimension_sections": [11, 11, 10, 0],
}


def qwen3_dense(
    *, layers: int, hidden: int, heads: int, kv_heads: int, width: int, vocabulary: int, tied: bool = False
) -> Shape:
    shape = Shape("qwen3", layers=layers, hidden=hidden, vocabulary=vocabulary)
    shape.keys |= {"context_length": 40960, "feed_forward_length": width, "rope.freq_base": 1e6}
    shape.embeddings(tied=tied)
    shape.norms("", shape.hidden, "output_norm")
    for prefix in shape.prefixes():
        shape.norms(prefix, shape.hidden, "attn_norm", "ffn_norm")
        shape.attention(prefix, heads, kv_heads, 128)
        shape.feed_forward(prefix, width)
    return shape


def qwen3_mixture(layers: int, vocabulary: int, experts: int = 128) -> Shape:
    shape = Shape("qwen3moe", layers=layers, hidden=2048, vocabulary=vocabulary)
    shape.keys |= {"context_length": 262144, "feed_forward_length": 6144, "rope.freq_base": 1e7}
    shape.embeddings(tied=False)
    shape.norms("", shape.hidden, "output_norm")
    for prefix in shape.prefixes():
        shape.norms(prefix, shape.hidden, "attn_norm", "ffn_norm")
        shape.attention(prefix, 32, 4, 128)
        shape.mixture(prefix, experts, 8, 768, shared=False)
    return shape


def qwen35_mixture_period() -> Shape:
    shape = Shape("qwen35moe", layers=4, hidden=2048, vocabulary=32768)
    shape.keys |= HYBRID_POSITIONS
    shape.embeddings(tied=False)
    shape.norms("", shape.hidden, "output_norm")
    for layer, prefix in enumerate(shape.prefixes()):
        shape.norms(prefix, shape.hidden, "attn_norm", "post_attention_norm")
        if layer == 3:
            shape.attention(prefix, 16, 2, 256, gated=True)
        else:
            shape.delta_net(prefix, 16, 32, 128)
        shape.mixture(prefix, 256, 8, 512, shared=True)
    return shape


def gemma3_period() -> Shape:
    shape = Shape("gemma3", layers=6, hidden=2560, vocabulary=32768)
    shape.keys |= {
        "context_length": 131072,
        "feed_forward_length": 10240,
        "attention.sliding_window": 1024,
        "rope.freq_base": 1e6,
        "rope.scaling.type": "linear",
        "rope.scaling.factor": 8.0,
    }
    shape.embeddings(tied=True)
    shape.norms("", shape.hidden, "output_norm")
    for prefix in shape.prefixes():
        shape.norms(prefix, shape.hidden, "attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm")
        shape.attention(prefix, 8, 4, 256)
        shape.feed_forward(prefix, 10240)
    return shape


def _add_ngram_embedding(shape: Shape, layer: int, streams: int) -> None:
    heads = 16
    sizes = [size for size in range(20000, 20300) if all(size % factor for factor in range(2, 150))][:heads]
    shape.keys |= {
        "ple.layers": [layer],
        "ple.ngram_size": 3,
        "ple.heads_per_ngram": heads // 2,
        "ple.conv_kernel": 4,
        "ple.eos_token_id": 0,
        "ple.layer_multipliers": Wide([23703573157769, 20109073645365, 8052911324071]),
        "ple.head_offsets": Wide(sum(sizes[:head]) for head in range(heads)),
        "ple.head_vocab_sizes": Wide(sizes),
        "embedding_length_per_layer_input": shape.hidden // heads,
    }
    prefix = f"blk.{layer}."
    rows = -(-sum(sizes) // 128) * 128
    shape.tensors.append(Tensor("per_layer_token_embd.weight", (shape.hidden // heads, rows), 1))
    shape.matrix(f"{prefix}ple_key", shape.hidden, streams * shape.hidden)
    shape.matrix(f"{prefix}ple_value", shape.hidden, shape.hidden, gain=OUTPUT_GAIN)
    shape.matrix(f"{prefix}ple_conv1d", 4, streams * shape.hidden, gain=OUTPUT_GAIN, quantized=False)
    shape.norms(prefix, streams * shape.hidden, "ple_norm_key", "ple_norm_query", "ple_norm_conv")


def flash_next_slice() -> Shape:
    """One period with the real attention, indexer and delta net. The rest is narrow, so that depth's cost shows."""
    streams = 4
    rank = 64
    shape = Shape("qwen4exp", layers=4, hidden=512, vocabulary=49152, default_type="Q8_0")
    shape.keys |= HYBRID_POSITIONS
    shape.keys |= {
        "hyper_connection.count": streams,
        "hyper_connection.low_rank": rank,
        "attention.indexer.head_count": 4,
        "attention.indexer.key_length": 128,
        "attention.indexer.top_k": 2048,
        "attention.compress_ratios": [0, 0, 0, 4],
    }

    def mixer(name: str) -> None:
        shape.norms(name, streams * shape.hidden, "_norm")
        shape.matrix(f"{name}_down", streams * shape.hidden, rank)
        shape.matrix(f"{name}_up", rank, streams * shape.hidden)

    shape.embeddings(tied=False)
    mixer("output_hc")
    _add_ngram_embedding(shape, 1, streams)
    for layer, prefix in enumerate(shape.prefixes()):
        for name in (f"{prefix}hc_attn", f"{prefix}hc_ffn"):
            mixer(name)
            shape.matrix(f"{name}_inject", streams * shape.hidden, streams)
        if layer == 3:
            shape.attention(prefix, 24, 2, 256, gated=True)
            shape.matrix(f"{prefix}indexer.q_proj", shape.hidden, 4 * 128)
            shape.matrix(f"{prefix}indexer.k_proj", shape.hidden, 128)
            shape.norms(prefix, 128, "indexer.q_norm", "indexer.k_norm")
        else:
            shape.delta_net(prefix, 16, 48, 128)
        shape.mixture(prefix, 32, 10, 128, shared=True)
    return shape


SHAPES: dict[str, Callable[[], Shape]] = {
    "qwen06": lambda: qwen3_dense(
        layers=28, hidden=1024, heads=16, kv_heads=8, width=3072, vocabulary=151936, tied=True
    ),
    "dense-7b": lambda: qwen3_dense(layers=32, hidden=4096, heads=32, kv_heads=8, width=14336, vocabulary=32768),
    "flash-slice": flash_next_slice,
    "qwen3moe-period": lambda: qwen3_mixture(layers=4, vocabulary=32768),
    "qwen35moe-period": qwen35_mixture_period,
    "gemma3-period": gemma3_period,
    "qwen3-coder-30b": lambda: qwen3_mixture(layers=48, vocabulary=151936),
}
