"""Imports point down the table of layers in docs/development.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
ROWS = re.findall(r"^\| \w+ \| (`.*`) \|", (ROOT / "docs/development.md").read_text(), re.M)[:5]
DEPTH = {name: depth for depth, row in enumerate(ROWS) for name in re.findall(r"`(\w+)`", row)}


def test_no_module_imports_a_higher_layer():
    upward = []
    for path in (ROOT / "discover_tf").rglob("*.py"):
        parts = path.relative_to(ROOT / "discover_tf").with_suffix("").parts
        for node in ast.parse(path.read_text()).body if parts[0][0] != "_" else ():
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                names = [node.module] if node.module else [alias.name for alias in node.names]
                tops = {name.partition(".")[0] for name in names} - {"__version__"}
                upward += [(path.name, top) for top in tops if DEPTH[top] < DEPTH[parts[0]]]
    assert not upward
