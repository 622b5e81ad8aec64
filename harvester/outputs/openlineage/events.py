"""An event for each table that has lineage, as the run of a job named after the table."""

import json
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, TextIO

from harvester.config import Config
from harvester.declared.connections import connected_namespaces
from harvester.declared.known import Node
from harvester.lake.reader import Reader
from harvester.namespaces import OWN_NAMESPACE, dataset_of, default_namespace, node_of
from harvester.sql_files import load_queries
from harvester.version import VERSION

Json = dict[str, Any]

_PRODUCER = f"urn:{OWN_NAMESPACE}:{VERSION}"
_SPEC = "https://openlineage.io/spec"
_FACETS = {
    "schema": "1-2-0/SchemaDatasetFacet.json#/$defs/SchemaDatasetFacet",
    "dataSource": "1-0-1/DatasourceDatasetFacet.json#/$defs/DatasourceDatasetFacet",
    "columnLineage": "1-2-0/ColumnLineageDatasetFacet.json#/$defs/ColumnLineageDatasetFacet",
    "lineage": "1-0-0/LineageFacet.json#/$defs/LineageDatasetFacet",
}
_BATCH_ROWS = 10_000


class _Edge(NamedTuple):
    target: Node
    column: str | None
    source: Node
    source_column: str | None
    kind: str
    transform: str | None
    expression: str | None


def write_events(reader: Reader, config: Config, out: TextIO) -> None:
    for _, events in Events(reader, config).runs():
        out.writelines(json.dumps(event, separators=(",", ":")) + "\n" for event in events)


class Events:
    def __init__(self, reader: Reader, config: Config) -> None:
        self._db = reader.db
        self._queries = load_queries(__file__, "events.sql")
        self._time = (reader.as_of or reader.manifest.committed_at).isoformat()
        dialects = self._db.execute(self._queries["systems"]).fetchall()
        self.namespaces = {
            **{system: default_namespace(dialect, system) for system, dialect in dialects},
            **connected_namespaces(config),
            **{system: names[0] for system, names in config.openlineage.namespaces.items() if names},
        }
        self._columns: dict[Node, list[tuple[str, str | None]]] = {}

    def digests(self) -> dict[Node, str]:
        rows = self._db.execute(self._queries["digests"]).fetchall()
        return {Node(system, table): digest for system, table, digest in rows}

    def runs(self, only: Collection[Node] | None = None) -> Iterator[tuple[Node, list[Json]]]:
        """Each table's START and COMPLETE. One in `only` that has no edges is said to have none."""
        listed = self._db.execute(self._queries["columns"]).fetchall()
        self._columns = {Node(system, table): columns for system, table, columns in listed}
        bare = set(only or ())
        for table, rows in groupby(self._edges(only), lambda edge: edge.target):
            bare.discard(table)
            # One URL in two systems is one dataset, and needs no edge.
            edges = [
                edge for edge in rows if edge.source == table or self._name(edge.source) != self._name(table)
            ]
            yield table, self._run(table, edges) if edges else []
        yield from ((table, self._run(table, [])) for table in sorted(bare))

    def _edges(self, only: Collection[Node] | None) -> Iterator[_Edge]:
        wanted = {
            "systems": [node.system for node in only or ()],
            "tables": [node.table for node in only or ()],
        }
        result = self._db.execute(self._queries["edges"], {"all": only is None, **wanted})
        while rows := result.fetchmany(_BATCH_ROWS):
            for system, table, column, source_system, source_table, *how in rows:
                yield _Edge(Node(system, table), column, Node(source_system, source_table), *how)

    def _run(self, table: Node, edges: Sequence[_Edge]) -> list[Json]:
        read: dict[Node, list[str | None]] = defaultdict(list)
        for edge in edges:
            read[edge.source].append(edge.source_column)
        output = self._dataset(table, [edge.column for edge in edges])
        with_fields = [edge for edge in edges if edge.source_column]
        fields, whole = self._by_column(with_fields, "inputFields", {})
        output["facets"] |= _facet("columnLineage", fields=fields, dataset=whole)
        if len(with_fields) < len(edges) or not edges:  # only the newer facet can say these
            fields, whole = self._by_column(edges, "inputs", {"type": "DATASET"})
            output["facets"] |= _facet("lineage", fields=fields, inputs=whole)
        job = f"{table.system}.{table.table}"
        shared = {
            "eventTime": self._time,
            "producer": _PRODUCER,
            "schemaURL": f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent",
            "job": {"namespace": OWN_NAMESPACE, "name": job},
            "run": {"runId": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{OWN_NAMESPACE}/{job}/{self._time}"))},
        }
        inputs = [self._dataset(source, columns) for source, columns in sorted(read.items())]
        return [
            {"eventType": "START", **shared, "inputs": [], "outputs": []},
            {"eventType": "COMPLETE", **shared, "inputs": inputs, "outputs": [output]},
        ]

    def _name(self, node: Node) -> Json:
        namespace, name = dataset_of(self.namespaces.get(node.system, node.system), node.table)
        return {"namespace": namespace, "name": name}

    def _dataset(self, node: Node, used: Sequence[str | None]) -> Json:
        name = self._name(node)
        columns = self._columns.get(node) or [(column, None) for column in dict.fromkeys(filter(None, used))]
        # The lake's own names, so that a harvest of these events gives them back.
        source = {"name": node.system}
        if node_of(name["namespace"], name["name"])[1] != node.table:
            source["node"] = node.table
        fields = [_known(name=column, type=data_type) for column, data_type in columns]
        return name | {"facets": _facet("dataSource", **source) | _facet("schema", fields=fields)}

    def _by_column(self, edges: Sequence[_Edge], key: str, extra: Json) -> tuple[Json, list[Json]]:
        """The inputs of each column, and those of the table as a whole."""
        inputs: dict[str | None, list[Json]] = defaultdict(list)
        for (column, source, field), same in groupby(edges, attrgetter("column", "source", "source_column")):
            how = [
                _known(
                    type=edge.kind.upper(),
                    subtype=edge.transform and edge.transform.upper(),
                    description=edge.expression,
                )
                for edge in same
            ]
            inputs[column].append(self._name(source) | extra | _known(field=field, transformations=how))
        return {column: {key: found} for column, found in inputs.items() if column}, inputs.get(None, [])


def _facet(facet: str, /, **content: Any) -> Json:
    return {facet: {"_producer": _PRODUCER, "_schemaURL": f"{_SPEC}/facets/{_FACETS[facet]}", **content}}


def _known(**values: Any) -> Json:
    return {key: value for key, value in values.items() if value is not None}
