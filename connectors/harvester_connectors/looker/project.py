"""A project's models as one set of nodes. What is the same in several models is there once."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from harvester.errors import HarvesterError
from harvester.records import Field, Node, Problem, Project, Use
from harvester_connectors.looker.dashboards import Dashboards, dashboards_in
from harvester_connectors.looker.files import MANIFEST, OWN, File, Files
from harvester_connectors.looker.model import Merges, Model, declared
from harvester_connectors.looker.nodes import Nodes, Shared
from harvester_connectors.looker.syntax import Block

_Key = tuple[int, str]  # a model's place, and a node's name in it
# A project does not name its dialect, but may show it.
_SIGNS = {
    "bigquery": re.compile(
        r"(?i)(?:\b(?:sql_table_name:|from|join)\s++|\$\{TABLE\}\.)`|\bUNNEST\s*\(\s*\$\{"
    ),
    "tsql": re.compile(r"(?:\bsql_table_name:\s*+|\$\{TABLE\}\.)\["),
    "snowflake": re.compile(r'\$\{TABLE\}\."[A-Z_]+"'),
    "redshift": re.compile(r"(?m)^[ \t]*+(?:distribution_style|distribution|sortkeys):"),
    "postgres": re.compile(r'\$\{TABLE\}\."'),
}
_MOST_ROUNDS = 20


def read_project(root: Path) -> Project:
    files = Files(root)
    own = [(OWN, path) for path in files.paths(OWN)]
    texts = {file: files.text(file) for file in own}
    words = {word for text in texts.values() for word in re.findall(r"\w+", text.lower())}
    shown = (dialect for dialect, sign in _SIGNS.items() if any(map(sign.search, texts.values())))
    shared = Shared(words, next(shown, None))
    models = [Nodes(model, shared) for model in _models(files, own)]
    names = _Names(models)
    included = {file: nodes.model.name for nodes in reversed(models) for file in nodes.model.order}
    boards = [
        dashboard | {"of": included.get(file, "")}
        for file in dict.fromkeys([*own, *included])
        if file[1].endswith(".lookml")
        for dashboard in dashboards_in(files.with_constants(files.text(file)), file[1])
    ]
    nodes = list(names.nodes())
    taken = {node.path for node in nodes}
    for number, node in enumerate(Dashboards(boards, names.model_of).nodes()):
        free = (path for path in [(node.name,), (f"{node.name}_dashboard",)] if path not in taken)
        taken.add(path := next(free, (f"{node.name}_{number}",)))
        nodes.append(replace(node, name=f"the dashboard {path[0]}", path=path))
    faults = {file[1]: fault for file in own if (fault := files.parsed(file).fault)}
    if faults and not any(node.fields for node in nodes):
        raise HarvesterError(f"In {root}, {min(faults.values())}.", "Mend it, or copy it again.")
    for name, fault in faults.items():
        nodes.append(Node(name, "file", conditions=(Field("", problem=Problem(fault)),)))
    return Project("looker", files.manifest.text("project_name") or root.name, tuple(nodes))


def _models(files: Files, own: list[File]) -> list[Model]:
    """Files that no model includes are read together too, but apart where they define the same name."""
    merges: Merges = {}
    models = [
        Model(path.rpartition("/")[2].removesuffix(".model.lkml"), files, [(OWN, path)], merges)
        for _, path in own
        if path.endswith(".model.lkml")
    ]
    included = {file for model in models for file in model.order} | {(OWN, MANIFEST)}
    defined: dict[tuple[str, str], list[tuple[File, Block]]] = defaultdict(list)
    groups = defaultdict(list)
    for file in own:
        keys = [(key, block) for key, block in declared(files.parsed(file)) if not block.name.startswith("+")]
        if file not in included and file[1].endswith(".lkml"):
            rivals = any(other not in included for key, _ in keys for other, _ in defined[key])
            groups[file[1] if rivals else ""].append(file)
        for key, block in keys:
            defined[key].append((file, block))
    connections = {model.connection for model in models}
    for roots in groups.values():
        models.append(Model("", files, roots, merges))
        models[-1].connection = min(connections) if len(connections) == 1 else ""
    elsewhere = {key: found[0][1] for key, found in defined.items() if len(found) == 1}
    for model in models:
        model.elsewhere = elsewhere
    return models


class _Names:
    """A node is the same in two models if all that it uses is too. Otherwise each is named by its model."""

    def __init__(self, models: list[Nodes]) -> None:
        self._models = models
        self._nodes: dict[_Key, Node] = {}
        in_models = {id(view) for nodes in models if nodes.model.name for view in nodes.model.views.values()}
        for place, nodes in enumerate(models):
            # What a stray file only includes is left to the models that have it.
            views = {} if nodes.model.name else nodes.model.views
            left = {name for name, view in views.items() if id(view) in in_models}
            self._nodes |= {(place, n.name): n for n in nodes.all() if n.name.partition(".")[0] not in left}
        kinds = self._kinds()
        first = {kind: key for key, kind in reversed(kinds.items())}
        self._same = {key: first[kind] for key, kind in kinds.items()}
        self._by_name = defaultdict(list)
        for key in sorted(first.values()):
            self._by_name[key[1]].append(key)

    def _kinds(self) -> dict[_Key, int]:
        counts, numbers = Counter(name for _, name in self._nodes), dict[object, int]()
        kinds, used = {}, {}
        of_fields: dict[int, list[str]] = {}
        for key, node in self._nodes.items():
            is_shared = counts[key[1]] > 1
            # A view's fields are one object wherever they are the same.
            content = (id(node.fields), replace(node, fields=())) if node.kind == "view" else node
            kinds[key] = numbers.setdefault(content if is_shared else key, len(numbers))
            if is_shared:
                if id(node.fields) not in of_fields:
                    of_fields[id(node.fields)] = sorted(
                        {use.node for field in node.fields for use in field.uses}
                    )
                deciding = (
                    use.node for uses in (node.uses, *(c.uses for c in node.conditions)) for use in uses
                )
                used[key] = [*node.inputs, *deciding, *of_fields[id(node.fields)]]
        for _ in range(_MOST_ROUNDS):
            before, numbers = len(set(kinds.values())), {}
            kinds = {
                key: numbers.setdefault(
                    (kind, *(kinds.get((key[0], n)) for n in used.get(key, ()))), len(numbers)
                )
                for key, kind in kinds.items()
            }
            if len(numbers) == before:
                return kinds
        return {key: number for number, key in enumerate(kinds)}

    def _name(self, place: int, name: str) -> str:
        """A name that its model lacks may be of a file that the model does not include."""
        rivals = self._by_name.get(name, ())
        if (place, name) in self._same:
            return name if len(rivals) == 1 else f"{name} ({self._same[place, name][0]})"
        return f"{name} (not included)" if rivals and self._models[place].model.absent else name

    def _use(self, place: int, use: Use) -> Use:
        name = self._name(place, use.node)
        return use if name == use.node else replace(use, node=name)

    def nodes(self) -> Iterator[Node]:
        for name, keys in self._by_name.items():
            models = Counter(self._models[place].model.name for place, _ in keys)
            for place, _ in keys:
                node, use = self._nodes[place, name], partial(self._use, place)
                model = self._models[place].model.name
                scope = model if model and models[model] == 1 else f"{model or 'other'}_{place}"
                yield replace(
                    node,
                    name=self._name(place, name),
                    path=(scope, name) if len(keys) > 1 else (name,),
                    inputs=tuple(self._name(place, other) for other in node.inputs),
                    uses=tuple(map(use, node.uses)),
                    fields=tuple(replace(f, uses=tuple(map(use, f.uses))) for f in node.fields),
                    conditions=tuple(replace(f, uses=tuple(map(use, f.uses))) for f in node.conditions),
                )

    def model_of(self, model: str, explore: str) -> tuple[Nodes, Callable[[Use], Use]] | None:
        """A block's model is often renamed when it is installed, so the only one with the explore will do."""
        places = [place for place, nodes in enumerate(self._models) if model and nodes.model.name == model]
        if not places and "__" not in model:
            places = [place for place, nodes in enumerate(self._models) if explore in nodes.model.explores]
            places = places or [0] * (len(self._models) == 1 and not self._models[0].model.name)
        return (self._models[places[0]], partial(self._use, places[0])) if len(places) == 1 else None
