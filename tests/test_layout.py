"""What import-linter cannot hold of the layout."""

import ast
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    path.parent for top in ("harvester", "connectors/*") for path in sorted(ROOT.glob(f"{top}/*/__init__.py"))
]


@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: layer.name)
def test_no_two_public_classes_of_a_layer_share_a_name(layer):
    nodes = (node for path in layer.rglob("*.py") for node in ast.parse(path.read_text()).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef) and node.name[0] != "_")
    assert [name for name, count in names.items() if count > 1] == []
