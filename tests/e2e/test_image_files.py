"""Decoding and resizing, against Pillow."""

import io
import random
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

UNLIMITED = (1, 1, 2**40)
WEBP = {"format": "WEBP", "lossless": True, "exact": True}


def noise(width, height, mode="RGB", seed=0):
    values = np.random.default_rng(seed).integers(0, 256, (height, width, 4), dtype=np.uint8)
    image = Image.fromarray(values)
    return image.convert("RGB").quantize(37) if mode == "P" else image.convert(mode)


def saved(image, **options):
    file = io.BytesIO()
    image.save(file, **options)
    return file.getvalue()


def as_transformers_sees(file):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


@pytest.fixture
def path_of(tmp_path):
    def write(file):
        (tmp_path / "picture").write_bytes(file)
        return tmp_path / "picture"

    return write


@pytest.fixture
def decode(tool, path_of):
    def run(file, sizing=UNLIMITED):
        return Image.open(io.BytesIO(tool("decode_image")(path_of(file), *sizing, text=False).stdout))

    return run


@pytest.fixture
def refusal(tool, path_of):
    return lambda file: tool("decode_image").error(path_of(file), *UNLIMITED)


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        *((mode, {"format": "PNG"}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        ("P", {"format": "PNG", "transparency": bytes(range(0, 222, 6))}),
        ("L", {"format": "PNG", "transparency": 128}),
        *((mode, {"format": "JPEG"}) for mode in ("RGB", "L", "CMYK")),
        ("RGB", {"format": "JPEG", "progressive": True, "subsampling": 0}),
        ("RGB", {"format": "WEBP"}),
        ("RGBA", {"format": "WEBP"}),
        ("RGBA", WEBP),
        ("RGB", WEBP | {"save_all": True, "append_images": [noise(45, 31, seed=1)]}),
    ],
)
def test_every_kind_of_file_gives_pillows_pixels(decode, mode, options):
    file = saved(noise(45, 31, mode), **options)
    np.testing.assert_array_equal(decode(file), as_transformers_sees(file))


def test_sixteen_bits_keep_their_upper_half(decode):
    levels = np.arange(0, 65536, 257, dtype=np.uint16).reshape(16, 16)
    np.testing.assert_array_equal(decode(saved(Image.fromarray(levels), format="PNG")).convert("L"), levels >> 8)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_exif_turns_an_image_upright(decode, kind):
    for orientation in range(10):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif[0x10F], exif[0x112] = "maker", orientation
        file = saved(noise(20, 9), format=kind, exif=exif.tobytes())
        np.testing.assert_array_equal(decode(file), as_transformers_sees(file), f"orientation {orientation}")


def test_resizing_gives_pillows_bytes(decode):
    draw = random.Random(0)
    for seed in range(25):
        image = noise(draw.randint(2, 300), draw.randint(2, 300), seed=seed)
        least = draw.choice([64, 4096, 65536])
        found = decode(saved(image, format="PNG"), (draw.choice([8, 32]), least, least * 16))
        # The width comes first, as in torchvision. Left to itself, Pillow takes the cheaper order.
        narrowed = image.resize((found.width, image.height), Image.Resampling.BICUBIC)
        np.testing.assert_array_equal(found, narrowed.resize(found.size, Image.Resampling.BICUBIC))


# From smart_resize in transformers, but for the last two, where it would pass the limit.
@pytest.mark.parametrize(
    ("size", "most_tokens", "expected"),
    [
        ((1920, 1080), 4096, (1920, 1088)),
        ((1920, 1080), 512, (960, 512)),
        ((336, 368), 4096, (320, 384)),
        ((100, 30), 4096, (480, 160)),
        ((1, 1), 4096, (256, 256)),
        ((6000, 30), 64, (2048, 32)),
        ((100, 30), 64, (384, 160)),
    ],
)
def test_sizes_are_whole_tokens_within_the_limits(decode, size, most_tokens, expected):
    assert decode(saved(Image.new("L", size), format="PNG"), (32, 64 * 1024, most_tokens * 1024)).size == expected


@pytest.mark.parametrize(("kind", "name"), [("JPEG", "JPEG"), ("PNG", "PNG"), ("WEBP", "WebP")])
def test_a_cut_file_is_refused_and_a_scrambled_one_never_crashes(tool, path_of, refusal, kind, name):
    file = saved(noise(64, 48), format=kind)
    for length in (12, 30, len(file) // 2, len(file) - 40):
        assert f"picture is a damaged {name} image" in refusal(file[:length])
    draw = random.Random(0)
    for _ in range(30):
        scrambled = bytearray(file)
        scrambled[draw.randrange(draw.choice([40, 700]))] = draw.randrange(256)
        assert tool("decode_image")(path_of(scrambled), 32, 1, 4096, check=False, text=False).returncode in (0, 1)


@pytest.mark.parametrize("file", [b"", b"<svg/>", *(saved(noise(4, 4), format=kind) for kind in ("GIF", "BMP"))])
def test_other_formats_are_refused(refusal, file):
    assert "is not a JPEG, PNG or WebP image" in refusal(file)


def test_too_many_pixels_are_refused_from_the_header_alone(refusal):
    png = bytearray(saved(noise(4, 4), format="PNG"))
    png[16:24] = struct.pack(">II", 100_000, 90_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    assert "has 100000 x 90000 pixels, and the limit is 67108864" in refusal(png)
    jpeg = bytearray(saved(noise(4, 4), format="JPEG"))
    frame = jpeg.index(b"\xff\xc0")
    jpeg[frame + 5 : frame + 9] = struct.pack(">HH", 8192, 8193)
    assert "has 8193 x 8192 pixels" in refusal(jpeg)
    assert "at most 200 times the other" in refusal(saved(noise(201, 1), format="PNG"))
