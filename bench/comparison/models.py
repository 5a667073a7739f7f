"""The model files, made when they are first needed."""

import os
import subprocess
import sys
from pathlib import Path

from random_weights.shapes import SHAPES
from random_weights.writer import write_model

REAL = {"smol135": "SmolLM2-135M", "smol360": "SmolLM2-360M", "smol1700": "SmolLM2-1.7B"}
TITLES = {
    **REAL,
    "qwen06": "Qwen3-0.6B shape",
    "flash-slice": "Flash-Next slice",
    "qwen3moe-period": "Qwen3-30B-A3B, 4 layers",
    "qwen35moe-period": "Qwen3.5-35B-A3B, 4 layers",
    "gemma3-period": "Gemma 3 4B, 6 layers",
}


def _shape_and_type(model: str) -> tuple[str, str]:
    if model in SHAPES:
        return model, SHAPES[model]().default_type
    shape, _, recipe = model.rpartition("-")
    return shape, recipe.upper()


def title(model: str) -> str:
    shape, recipe = _shape_and_type(model)
    return f"{TITLES[shape]}, {recipe}"


class ModelFolder:
    def __init__(self, folder: Path, benthic: Path) -> None:
        self.folder = folder
        self.benthic = benthic
        self.made: set[str] = set()

    def path(self, model: str) -> Path:
        path = self.folder / f"{model}.gguf"
        if path.exists():
            return path
        print(f"making {path}", file=sys.stderr, flush=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        shape, recipe = _shape_and_type(model)
        if shape in REAL:
            source = f"HuggingFaceTB/{REAL[shape]}-Instruct"
            subprocess.run([self.benthic, "quantize", source, path, recipe], check=True, stdout=sys.stderr)
        else:
            write_model(SHAPES[shape](), recipe, path)
        self.made.add(model)
        os.sync()  # or the disk would be writing during the timings
        return path

    def discard(self, model: str) -> None:
        """Removes a file only if this run made it."""
        if model in self.made:
            self.made.remove(model)
            (self.folder / f"{model}.gguf").unlink()
