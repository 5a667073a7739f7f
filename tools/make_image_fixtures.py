"""Draws the three small images that the fixtures with a vision encoder are shown."""

from pathlib import Path

import numpy as np
from PIL import Image

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "images"
# To the fixtures' processor, the first is near its size, the second too large and the third too small.
SIZES = {"wide.png": (61, 27), "tall.jpg": (70, 150), "small.webp": (13, 17)}


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    for name, (width, height) in SIZES.items():
        coarse = random.integers(0, 256, (height // 3, width // 3, 3), dtype=np.uint8)
        Image.fromarray(coarse).resize((width, height), Image.Resampling.BILINEAR).save(FOLDER / name)


if __name__ == "__main__":
    main()
