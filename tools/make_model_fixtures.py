"""Writes tiny random checkpoints, with what transformers predicts from them, to tests/fixtures/models.

    python tools/make_model_fixtures.py [NAME...]

Each module of model_fixtures that has a list FIXTURES adds to them.
"""

import argparse
import importlib
import pkgutil
from pathlib import Path

import model_fixtures
from model_fixtures.fixture import Fixture, write_fixture

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "models"


def all_fixtures() -> dict[str, Fixture]:
    modules = [f"model_fixtures.{module.name}" for module in pkgutil.iter_modules(model_fixtures.__path__)]
    lists = [getattr(importlib.import_module(module), "FIXTURES", []) for module in modules]
    return {fixture.name: fixture for fixtures in lists for fixture in fixtures}


def main() -> None:
    fixtures = all_fixtures()
    parser = argparse.ArgumentParser(description="Writes tiny random checkpoints and their expected logits.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(fixtures)}; all by default")
    parser.add_argument("--folder", type=Path, default=FOLDER)
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in fixtures:
            parser.error(f"there is no fixture {name}")
    for name in arguments.names or fixtures:
        write_fixture(fixtures[name], arguments.folder / name)


if __name__ == "__main__":
    main()
