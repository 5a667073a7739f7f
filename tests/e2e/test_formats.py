"""The readers, the writer and the codecs against the gguf package."""

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf import GGUFValueType as Kind
from gguf_files import finish, rms, tensors_of, values_of, write_tensors

DECODED = (
    "F32 F16 BF16 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 IQ4_NL MXFP4 Q2_K Q3_K Q4_K Q5_K Q6_K "
    "IQ4_XS IQ3_S IQ3_XXS IQ2_S IQ2_XS IQ2_XXS IQ1_M IQ1_S"
).split()


@pytest.fixture
def convert(tool, tmp_path):
    def run(path, *type_name):
        tool("convert_checkpoint")(path, tmp_path / "converted.gguf", *type_name)
        return tmp_path / "converted.gguf"

    return run


@pytest.mark.parametrize("name", DECODED)
def test_every_decoder_equals_the_gguf_packages(convert, tmp_path, name):
    # Random bytes reach every codebook entry, and subnormal, infinite and NaN scales.
    shape = gguf.quant_shape_to_byte_shape((1024, 512), Type[name])
    blocks = np.random.default_rng(1).integers(0, 256, shape, dtype=np.uint8)
    decoded = tensors_of(convert(write_tensors(tmp_path / "in.gguf", {"t": blocks}, Type[name]), "F32"))["t"]
    with np.errstate(all="ignore"):
        expected = gguf.dequantize(blocks, Type[name])
    assert decoded.tensor_type == Type.F32
    assert np.isfinite(expected).mean() > 0.9
    np.testing.assert_array_equal(decoded.data, expected)


@pytest.fixture
def weights():
    return (np.random.default_rng(2).standard_t(8, (64, 1024)) * 0.03).astype(np.float32)


@pytest.mark.parametrize("name", ["F16", "BF16"])
def test_floats_are_rounded_as_by_the_gguf_package(convert, tmp_path, weights, name):
    ours = tensors_of(convert(write_tensors(tmp_path / "in.gguf", {"t": weights}), name))["t"]
    assert ours.data.tobytes() == gguf.quantize(weights, Type[name]).tobytes()


# The package cannot encode the K types. Each stands beside the type with as many bits, or, for Q6_K, one fewer.
@pytest.mark.parametrize(
    ("name", "rival", "ratio"),
    [(name, name, 0.97) for name in ("Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0")]
    + [("Q4_K", "Q4_1", 0.95), ("Q5_K", "Q5_1", 0.95), ("Q6_K", "Q5_0", 0.45)],
)
def test_encoders_come_closer_than_the_gguf_packages(convert, tmp_path, weights, name, rival, ratio):
    ours = tensors_of(convert(write_tensors(tmp_path / "in.gguf", {"t": weights}), name))["t"]
    theirs = gguf.dequantize(gguf.quantize(weights, Type[rival]), Type[rival])
    assert ours.tensor_type == Type[name]
    assert rms(values_of(ours) - weights) < ratio * rms(theirs - weights)
    if name == "Q8_0":
        assert ours.data.reshape(-1, 34)[:, 2:].view(np.int8).min() == -127


def test_every_kind_of_value_survives_a_copy(convert, tmp_path, weights):
    values = {
        Kind.UINT8: 255,
        Kind.INT8: -128,
        Kind.UINT16: 65535,
        Kind.INT16: -32768,
        Kind.UINT32: 2**32 - 1,
        Kind.INT32: -(2**31),
        Kind.UINT64: 2**64 - 1,
        Kind.INT64: -(2**63),
        Kind.FLOAT32: 0.25,
        Kind.FLOAT64: 0.1,
        Kind.BOOL: True,
        Kind.STRING: "深海\0\n",
    }
    writer = gguf.GGUFWriter(tmp_path / "in.gguf", "test")
    writer.add_custom_alignment(256)
    for kind, value in values.items():
        writer.add_key_value(f"one.{kind.name}", value, kind)
        writer.add_key_value(f"many.{kind.name}", [value] * 3, Kind.ARRAY, sub_type=kind)
    vocabulary = [f"{index:0500}" for index in range(3000)]  # longer than the reader's first reads
    writer.add_token_list(vocabulary)
    writer.add_tensor("odd", weights[0, :3].copy())
    writer.add_tensor("cube", weights.reshape(2, 4, 8, -1))
    finish(writer)

    copy = gguf.GGUFReader(convert(tmp_path / "in.gguf"))
    for kind, value in values.items():
        one, many = copy.fields[f"one.{kind.name}"], copy.fields[f"many.{kind.name}"]
        assert (one.types, one.contents()) == ([kind], value)
        assert (many.types, many.contents()) == ([Kind.ARRAY, kind], [value] * 3)
    assert copy.fields["tokenizer.ggml.tokens"].contents() == vocabulary
    np.testing.assert_array_equal(copy.tensors[0].data, weights[0, :3])
    np.testing.assert_array_equal(copy.tensors[1].data, weights.reshape(2, 4, 8, -1))


@pytest.mark.parametrize("small_first_shard", [False, True])
def test_split_files_from_the_gguf_package_are_joined(convert, tmp_path, weights, small_first_shard):
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "test", split_max_tensors=2, small_first_shard=small_first_shard)
    for index in range(5):
        writer.add_tensor(f"t{index}", weights[index])
    finish(writer)
    parts = sorted(tmp_path.glob("m-*.gguf"))
    assert len(parts) == 3 + small_first_shard

    joined = gguf.GGUFReader(convert(parts[0]))
    assert joined.fields["general.architecture"].contents() == "test"
    np.testing.assert_array_equal([tensor.data for tensor in joined.tensors], weights[:5])
