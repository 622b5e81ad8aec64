"""What import-linter cannot hold of the layout."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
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


def _imports(path):
    """What a module imports as it loads. A name after `import` may be a module too."""
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{name.name}" for name in node.names))


def test_no_modules_import_each_other_in_a_cycle():
    """Such modules load only if the right one is imported first."""
    paths = [*ROOT.glob("harvester/**/*.py"), *ROOT.glob("connectors/**/*.py")]
    names = (".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths)
    graph = {
        name.removeprefix("connectors."): set(_imports(path)) for name, path in zip(names, paths, strict=True)
    }
    assert set(TopologicalSorter(graph).static_order()) >= graph.keys()
