"""One LookML model: the views and explores that its files define, with `extends` and refinements applied."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, reduce

from harvester.errors import HarvesterError
from harvester.records import Problem
from harvester_connectors.looker.files import File, Files
from harvester_connectors.looker.syntax import Block, merged

_LONGEST_CHAIN = 100
_MOST_PARTS = 300_000  # a small file can extend a wide view many times

Merges = dict[tuple[int, ...], Block]  # shared by a project's models, so that each view is made once


class Model:
    def __init__(self, name: str, files: Files, roots: list[File], merges: Merges) -> None:
        self.name, self.files, self._merges = name, files, merges
        self.order, self.absent = files.included(roots)
        self.projects = frozenset(project for project, _ in self.order)
        self.connection = files.with_constants(files.parsed(roots[0]).text("connection"))
        self.elsewhere: dict[tuple[str, str], Block] = {}  # what the project defines once, in any file
        self.lacking: dict[tuple[str, str], str] = {}  # a view or an explore, and its base that is not here
        self.layers: dict[tuple[str, str], list[Block]] = defaultdict(list)
        for key, block in (found for file in self.order for found in declared(files.parsed(file))):
            layers = self.layers[key]
            layers.insert(len(layers) if block.name.startswith("+") else 0, block)
        self._parts = 0
        self._made: dict[tuple[str, str], Block | None] = {}

    def all(self, kind: str) -> dict[str, Block]:
        return {name: self._make((kind, name), ()) for of, name in list(self.layers) if of == kind}

    @cached_property
    def views(self) -> dict[str, Block]:
        return self.all("view")

    @cached_property
    def explores(self) -> dict[str, Block]:
        return {
            name: block
            for name, block in self.all("explore").items()
            if not self.is_template("explore", name)
        }

    @cached_property
    def extended(self) -> set[str]:
        return {base for view in self.views.values() for base in view.names("extends")}

    def is_template(self, kind: str, name: str) -> bool:
        return any(layer.text("extension") == "required" for layer in self.layers[kind, name])

    def problem(self, kind: str, name: str) -> Problem | None:
        if (base := self.lacking.get((kind, name))) is None:
            return None
        where = f"; put the project {' and '.join(self.absent)} beside this one" if self.absent else ""
        return Problem(f"the {kind} {base} is in no file of the project{where}", "unknown_field")

    def _make(self, key: tuple[str, str], chain: tuple[str, ...]) -> Block:
        """The bases come first, then the definition, then its refinements."""
        kind, name = key
        if key in self._made and (made := self._made[key]) is not None:
            return made
        if key in self._made or len(chain) > _LONGEST_CHAIN:
            fault = "is a cycle" if key in self._made else f"is longer than {_LONGEST_CHAIN}"
            names = " extends ".join([*chain[-8:], name])
            raise HarvesterError(
                f"The chain of `extends` {fault}: the {kind} {names}.", "Remove one of them."
            )
        self._made[key] = None
        layers = list(self.layers.get(key, ()))
        if all(layer.name.startswith("+") for layer in layers):
            if key in self.elsewhere and not self.absent:
                layers.insert(0, self.elsewhere[key])
            else:
                self.lacking[key] = name
        bases = list(dict.fromkeys(base for layer in layers for base in layer.names("extends")))
        layers[:0] = [self._make((kind, base), (*chain, name)) for base in bases]
        self.lacking.update((key, self.lacking[kind, base]) for base in bases if (kind, base) in self.lacking)
        identity = tuple(map(id, layers))
        if identity not in self._merges:
            self._merges[identity] = reduce(merged, layers) if layers else Block()
        made = self._made[key] = self._merges[identity]
        self._parts += len(made)
        if self._parts > _MOST_PARTS:
            raise HarvesterError(f"The model {self.name} has over {_MOST_PARTS:,} fields.", "Split it.")
        return made

    @cached_property
    def aliases(self) -> dict[str, dict[str, str]]:
        """For each explore, the view that each name in it means. The first is the one that it starts from."""
        found = {}
        for name, explore in self.explores.items():
            own = next((n for n in (name, *explore.names("extends")) if ("view", n) in self.layers), name)
            first = explore.text("view_name") or (name if "from" in explore else own)
            found[name] = {first: explore.text("from") or first} | {
                join.name: join.text("from") or join.text("view_name") or join.name
                for _, join in explore.named("join")
            }
        return found

    @cached_property
    def joined(self) -> dict[str, list[tuple[str, str]]]:
        """For each view, the explores that it is in, with its name there."""
        places = defaultdict(list)
        for explore, aliases in self.aliases.items():
            for alias, view in aliases.items():
                places[view].append((explore, alias))
        return dict(places)

    def meanings(self, view: str, alias: str) -> tuple[str, ...]:
        """The views that a name means in the explores that hold a view."""
        found = (self.aliases[explore].get(alias) for explore, _ in self.joined.get(view, ()))
        return (view,) if alias == view else tuple(dict.fromkeys(filter(None, found)))


def declared(file: Block) -> Iterator[tuple[tuple[str, str], Block]]:
    return (
        ((kind, block.name.lstrip("+")), block) for kind in ("view", "explore") for block in file.blocks(kind)
    )
