"""The format of lineage.yaml. docs/integrations.md describes it."""

import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from harvester.errors import HarvesterError
from harvester.names import stable_name
from harvester.namespaces import split_system
from harvester.records import DECLARED_EDGES, Batch, Declarations, Label
from harvester.settings import YamlList, YamlMap, parse_yaml
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.openlineage.events import KINDS

_MOST_EDGES = 1_000_000
_FILE_NAME = re.compile(r"lineage\.ya?ml$", re.IGNORECASE)
_YAML_NAME = re.compile(r"\.ya?ml$", re.IGNORECASE)
_EDGES_KEY = re.compile(r"""^["']?edges["']?[ ]*:""", re.IGNORECASE | re.MULTILINE)
_FIRST_EDGE = re.compile(r"^-[ {]+(from|source|to|target|job) *:", re.IGNORECASE | re.MULTILINE)
_ARROW = re.compile(r"\s*(?:->|→)\s*")
_SYNONYMS = {"source": "from", "sources": "from", "target": "to", "targets": "to", "tag": "tags"}
_LABEL_KEYS = ("owner", "tags", "description")
_EDGE_KEYS = ("from", "to", "columns", "job", "transform", "expression", *_LABEL_KEYS)
_EXAMPLE = "Write, for example, `- {from: raw.orders.amount, to: marts.revenue.total}`."


def recognises(file: InputFile) -> bool:
    if file.container != "text":
        return False
    if _FILE_NAME.search(file.name) or _EDGES_KEY.search(file.head.partition('"')[0]):
        return True
    return bool(
        _YAML_NAME.search(file.name) and (_EDGES_KEY.search(file.head) or _FIRST_EDGE.search(file.head))
    )


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    yield _Document(file.name).read(parse_yaml(file.text(), file.name))


class _End(NamedTuple):
    system: str | None
    table: str  # or a table and a column, which only the lake can tell apart
    column: str | None
    line: int


class _Document:
    def __init__(self, file_name: str) -> None:
        self._file_name = file_name
        self._rows: list[dict[str, Any]] = []
        self._labels: list[Label] = []

    def read(self, content: Any) -> Declarations:
        name = stable_name(Path(self._file_name))
        if isinstance(content, YamlList):
            edges, nodes = list(zip(content, content.lines, strict=True)), []
        else:
            top = self._entry({} if content is None else content, 1, ("name", "edges", "nodes"))
            name = self._text(top, "name") or name
            edges, nodes = _items(top, "edges"), _items(top, "nodes")
        for node, line in nodes:
            self._add_node(node, line)
        for edge, line in edges:
            self._add_edge(edge, line)
        return Declarations(pa.Table.from_pylist(self._rows, DECLARED_EDGES), self._labels, name)

    def _add_node(self, given: Any, line: int) -> None:
        entry = self._entry(
            {"name": given} if isinstance(given, str) else given, line, ("name", *_LABEL_KEYS)
        )
        for node in self._ends(entry, "name", line):
            self._rows.append({"target_system": node.system, "target_table": node.table, "line": line})
            self._label(entry, node)

    def _add_edge(self, given: Any, line: int) -> None:
        if isinstance(given, str) and len(sides := _ARROW.split(given)) == 2:
            given = {"from": sides[0], "to": sides[1]}
        entry = self._entry(given, line, _EDGE_KEYS)
        sources, targets = self._ends(entry, "from", line), self._ends(entry, "to", line)
        columns = list(self._columns(entry))
        if len(self._rows) + len(sources) * len(targets) * len(columns) > _MOST_EDGES:
            raise self._error(line, f"the file passes the limit of {_MOST_EDGES:,} edges", "Split it.")
        transform = self._transform(entry)
        shared = {
            "writer": self._text(entry, "job"),
            "kind": KINDS.get(transform or "", "direct"),
            "transform": transform,
            "expression": self._text(entry, "expression"),
        }
        for target in targets:
            self._label(entry, target)
            self._rows += (
                shared
                | {"source_system": source.system, "source_table": source.table}
                | {"target_system": target.system, "target_table": target.table}
                | {"source_column": taken or source.column, "target_column": written or target.column}
                | {"line": column_line or source.line, "target_line": column_line or target.line}
                for source in sources
                for taken, written, column_line in columns
            )

    def _columns(self, entry: YamlMap) -> Iterator[tuple[str | None, str | None, int | None]]:
        """Each source column with its target: a list keeps the names, and a mapping is by target."""
        items = _items(entry, "columns")
        if not items:
            yield None, None, None
        for item, line in items:
            if not isinstance(item, YamlMap):
                sides = _ARROW.split(self._name(item, line), 1)
                yield sides[0], sides[-1], line
                continue
            for written in item:
                for taken, taken_line in _items(item, written) or [(written, item.lines[written])]:
                    yield self._name(taken, taken_line), written, taken_line

    def _ends(self, entry: YamlMap, key: str, line: int) -> list[_End]:
        ends = [self._end(*item) for item in _items(entry, key)]
        if not ends:
            raise self._error(line, f"`{key}` is missing", _EXAMPLE)
        return ends

    def _end(self, given: Any, line: int) -> _End:
        if not isinstance(given, dict):
            return _End(*split_system(self._name(given, line)), None, line)
        entry = self._entry(given, line, ("system", "table", "column"))
        system, table = split_system(self._name(entry.get("table"), line))
        return _End(self._text(entry, "system") or system, table, self._text(entry, "column"), line)

    def _transform(self, entry: YamlMap) -> str | None:
        text = self._text(entry, "transform")
        transform = re.sub(r"[ -]", "_", text.lower()) if text else None
        if transform and transform not in KINDS:
            remedy = f"Use one of {', '.join(KINDS)}. A formula goes under `expression`."
            raise self._error(entry.lines["transform"], "`transform` is not one that is known", remedy)
        return transform

    def _label(self, entry: YamlMap, end: _End) -> None:
        pattern = f"{end.table}.{end.column}" if end.column else end.table
        if owner := self._text(entry, "owner"):
            self._labels.append(Label("owner", pattern, owner, end.system))
        for item, line in _items(entry, "tags"):
            tags = filter(None, map(str.strip, self._name(item, line).split(",")))
            self._labels += (Label("tag", pattern, tag, end.system) for tag in tags)

    def _entry(self, given: Any, line: int, keys: Collection[str]) -> YamlMap:
        """A mapping under the keys' own spellings."""
        if not isinstance(given, dict):
            raise self._error(line, f"expected the keys {', '.join(keys)}", _EXAMPLE)
        entry = YamlMap()
        entry.lines = {}
        for written, value in given.items():
            key = _SYNONYMS.get(written.lower(), written.lower())
            key_line = given.lines[written] if isinstance(given, YamlMap) else line
            if key not in keys:
                nearest = get_close_matches(key, keys, n=1)
                remedy = f"Did you mean `{nearest[0]}`?" if nearest else f"The keys are {', '.join(keys)}."
                raise self._error(key_line, f"unknown key `{written}`", remedy)
            if key in entry:
                raise self._error(key_line, f"`{written}` repeats `{key}`", "Keep one of the two.")
            entry[key], entry.lines[key] = value, key_line
        return entry

    def _text(self, entry: YamlMap, key: str) -> str | None:
        return None if entry.get(key) in (None, "") else self._name(entry[key], entry.lines[key])

    def _name(self, value: Any, line: int) -> str:
        if isinstance(value, bool) or not isinstance(value, str | int | float) or not str(value).strip():
            raise self._error(line, "expected a name", "Put quotes round one that YAML takes for a value.")
        return str(value).strip()

    def _error(self, line: int, problem: str, remedy: str) -> HarvesterError:
        return HarvesterError(f"{self._file_name}, line {line}: {problem}.", remedy)


def _items(entry: YamlMap, key: str) -> list[tuple[Any, int]]:
    """A list's items with their lines. One value alone is a list of one."""
    value = entry.get(key)
    if isinstance(value, YamlList):
        return list(zip(value, value.lines, strict=True))
    return [] if value is None else [(value, entry.lines[key])]
