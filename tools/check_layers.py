"""Checks that each layer under src/ includes only the layers before it, and that the core needs no linked library."""

import re
import sys
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)', re.MULTILINE)
LAYER_LIST = re.compile(r"set\(BENTHIC_LAYERS ([^)]+)\)")
LINKED_LIBRARIES = ("curl/", "openssl/", "pcre2", "utf8proc", "editline/", "histedit", "boost/")


def problems(root: Path) -> list[str]:
    """One line for each include that breaks the order of the layers in the top CMakeLists.txt."""
    layers, core = (names.split() for names in LAYER_LIST.findall((root / "CMakeLists.txt").read_text()))
    found = []
    for path in sorted((root / "src").rglob("*")):
        if path.suffix not in (".cpp", ".h", ".inl"):
            continue
        name = path.relative_to(root)
        layer = name.parts[1]
        if layer not in layers:
            found.append(f"{name}: {layer} is not in BENTHIC_LAYERS")
            continue
        order = core if layer in core else layers
        allowed = order[: order.index(layer) + 1]
        for bracket, header in INCLUDE.findall(path.read_text(encoding="utf-8")):
            folder = header.split("/")[0]
            if folder == ".." or (folder in layers and folder not in allowed and bracket == '"'):
                found.append(f"{name}: includes {header}, but {layer} may include only {', '.join(allowed)}")
            elif layer in core and header.startswith(LINKED_LIBRARIES):
                found.append(f"{name}: includes {header}, but {layer} may use only header-only libraries")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(__file__).resolve().parent.parent)) or None)
