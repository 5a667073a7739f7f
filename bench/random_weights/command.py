"""The command line of bench/random-model."""

import argparse
import sys
from pathlib import Path

from .shapes import SHAPES
from .writer import RECIPES, write_model


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a GGUF file of random weights in the shape of a real model.")
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("output", type=Path)
    parser.add_argument("--type", choices=RECIPES, type=str.upper, help="default: Q4_K_M (flash-slice: Q8_0)")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    shape = SHAPES[arguments.shape]()
    try:
        write_model(shape, arguments.type or shape.default_type, arguments.output, arguments.seed)
    except OSError as error:
        sys.exit(f"random-model: {error}")
