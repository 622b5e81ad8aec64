"""Files of OpenLineage events, as declared lineage: one event a line, in an array, or alone.

A run's events add up, and its inputs and outputs may come in different ones. So an input or an output is
a row with one end, and the harvest pairs them once it has the whole run.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any

import pyarrow as pa

from harvester.namespaces import OWN_NAMESPACE, node_of, table_of
from harvester.records import DECLARED_EDGES, Batch, Declarations, Label, Notice, Pull
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.rows import LINE, UNREADABLE

# The kind of edge that each of OpenLineage's subtypes belongs to. lineage.yaml uses the same words.
KINDS = {
    **dict.fromkeys(("identity", "transformation", "aggregation"), "direct"),
    **dict.fromkeys(("filter", "join", "group_by", "sort", "window", "conditional"), "indirect"),
}

_PARTS = ("job", "run", "dataset", "inputs", "outputs")
_KEYS = ("eventTime", "eventType", "producer", "schemaURL", *_PARTS)
_BATCH_ROWS = 100_000

Json = Mapping[str, Any]

_REPLACING = frozenset({"CREATE", "OVERWRITE", "TRUNCATE", "DROP"})
_OLD_TYPES = {"IDENTITY": "identity", "MASKED": "transformation"}


class Event:
    """One event's rows. Raises the usual errors of a look-up if the JSON is not as the spec says."""

    def __init__(self, time: datetime | None, event_type: str | None, parts: Json) -> None:
        self.time = time
        job = parts.get("job")
        inputs = parts.get("inputs") or []
        outputs = (parts.get("outputs") or []) if job else [parts["dataset"]]
        owner = job or parts["dataset"]
        run_id = (parts.get("run") or {}).get("runId")
        self._own = owner.get("namespace") == OWN_NAMESPACE
        self._shared = {
            "writer": "/".join(_text(owner[key]) for key in ("namespace", "name") if key in owner),
            "run_id": _text(run_id) if run_id else None,
            "at": time,
            "status": _status(event_type, run_id, _facet(owner, "jobType")),
        }
        self._nodes = {_key(dataset): self._identify(dataset) for dataset in (*inputs, *outputs)}
        self.rows: list[dict[str, Any]] = [self._shared]
        self.labels: list[Label] = []
        self._add_lineage(inputs, outputs, _facet(job or {}, "lineage").get("entries"))
        for dataset in (*inputs, *outputs):
            self._add_location(dataset)
        if self._shared["status"] == "success":
            for dataset in outputs:
                self._add_labels(dataset)

    def _identify(self, dataset: Json) -> tuple[str | None, str]:
        system, table = node_of(*_key(dataset))
        if self._own and (source := _facet(dataset, "dataSource")):
            return _text(source["name"]), _text(source.get("node", table))
        # Spark names a table by its files, and gives the name that SQL uses as a link.
        links = _facet(dataset, "symlinks").get("identifiers") or ()
        tables = [link for link in links if _text(link.get("type", "")).upper() == "TABLE"]
        return table_of(*_key(tables[0])) if tables and system is None else (system, table)

    def _add_location(self, dataset: Json) -> None:
        """Its files are what it is named by, or else a link."""
        links = _facet(dataset, "symlinks").get("identifiers") or ()
        for system, path in (node_of(*_key(name)) for name in (dataset, *links) if "namespace" in name):
            if system is None and not self._own and self._nodes[_key(dataset)][0] is not None:
                place = {"source_table": path, "kind": "location"}
                self.rows.append(self._shared | place | self._end("target", dataset))

    def _end(self, side: str, dataset: Json, column: Any = None) -> dict[str, Any]:
        system, table = self._nodes.get(_key(dataset)) or node_of(*_key(dataset))
        named = None if column in (None, "", "*") else _text(column)
        return {f"{side}_system": system, f"{side}_table": table, f"{side}_column": named}

    def _add_lineage(self, inputs: list[Json], outputs: list[Json], entries: list[Json] | None) -> None:
        """A lineage facet is the whole account, so that no input is paired with an output beside it."""
        stated = [(entry, entry) for entry in entries or () if entry.get("type", "DATASET") == "DATASET"]
        for output in outputs:
            change = _facet(output, "lifecycleStateChange").get("lifecycleStateChange")
            end = self._end("target", output)
            # A path with a star is many folders, of which a run replaces one.
            is_many = end["target_system"] is None and "*" in end["target_table"]
            self.rows.append(self._shared | end | {"replaces": change in _REPLACING and not is_many})
            if facet := _facet(output, "lineage"):
                stated.append((output, facet))
            elif not any(_key(entry) == _key(output) and entry.get("fields") for entry, _ in stated):
                self._add_column_lineage(output, _facet(output, "columnLineage"))
        for target, facet in stated:
            if facet.get("inputs") == [] and not facet.get("fields"):
                self.rows.append(self._shared | self._end("target", target) | {"replaces": True})
            for column, field in (*(facet.get("fields") or {}).items(), (None, facet)):
                for source in field.get("inputs") or ():
                    if source.get("type", "DATASET") == "DATASET" and (
                        column or source.get("field") or self._own or not _feeds_fields(source, facet)
                    ):
                        self._add_edges(source, target, column, {})
        if not stated:
            self.rows += (self._shared | self._end("source", dataset) for dataset in inputs)

    def _add_column_lineage(self, output: Json, facet: Json) -> None:
        for column, field in (facet.get("fields") or {}).items():
            for source in field.get("inputFields") or ():
                self._add_edges(source, output, column, field)
        for source in facet.get("dataset") or ():
            self._add_edges(source, output, None, {"kind": "indirect"})

    def _add_edges(self, source: Json, target: Json, column: str | None, field: Json) -> None:
        for how in self._transformations(source, field):
            # Spark can repeat under every column what affects the whole table.
            whole = not self._own and how["transform"] in ("filter", "join", "group_by", "sort")
            ends = self._end("source", source, source.get("field"))
            self.rows.append(
                self._shared | ends | self._end("target", target, None if whole else column) | how
            )

    def _transformations(self, source: Json, field: Json) -> Iterator[dict[str, Any]]:
        given = source.get("transformations")
        if not given:
            transform = _OLD_TYPES.get(field.get("transformationType", ""))
            text = field.get("transformationDescription") if transform != "identity" else None
            yield {
                "kind": field.get("kind", "direct"),
                "transform": transform,
                "expression": text and _text(text),
            }
        for how in given or ():
            kind = "indirect" if _text(how["type"]).upper() == "INDIRECT" else "direct"
            subtype = _text(how.get("subtype") or "").lower()
            text = how.get("description") if self._own or subtype != "identity" else None
            transform = subtype if KINDS.get(subtype) == kind else None
            yield {"kind": kind, "transform": transform, "expression": _text(text) if text else None}

    def _add_labels(self, dataset: Json) -> None:
        table = self._nodes[_key(dataset)][1]
        for owner in _facet(dataset, "ownership").get("owners") or ():
            self.labels.append(Label("owner", table, _text(owner["name"])))
        for tag in _facet(dataset, "tags").get("tags") or ():
            key, value = _text(tag["key"]), str(tag.get("value", ""))
            pattern = f"{table}.{_text(tag['field'])}" if tag.get("field") else table
            if value.lower() != "false":
                self.labels.append(
                    Label("tag", pattern, key if value.lower() in ("", "true") else f"{key}={value}")
                )


def recognises(file: InputFile) -> bool:
    if file.container != "json" or not ('"job"' in file.head or '"eventTime"' in file.head):
        return False
    keys = (_sole_event(file) or {}).keys() or set(filter(file.has, _KEYS))
    if {"eventType", "job"} <= keys:
        return True
    return "eventTime" in keys and all(
        keys & some for some in ({"job", "dataset"}, {"producer", "schemaURL", "outputs"})
    )


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    return read_together([file], reading)


def read_together(files: Sequence[InputFile], reading: Reading) -> Iterator[Batch]:
    """The client's file transport writes a file for each event, and they are stored as one batch."""
    rows: list[dict[str, Any]] = []
    labels: dict[Label, None] = {}
    stamps = {file: _stamp(file) for file in files}
    finished = set(reading.carried.get("events", ())).intersection(stamps.values())
    for file in (file for file in files if stamps[file] not in finished):
        unreadable = []
        for line, event in _events(file):
            if event is None:
                unreadable.append(line)
            elif _in_period(event.time, reading.request):
                rows += event.rows
                labels |= dict.fromkeys(event.labels)
            if len(rows) >= _BATCH_ROWS:
                yield Declarations(pa.Table.from_pylist(rows, DECLARED_EDGES))
                rows = []
        file.release()
        if not unreadable:  # a gap lasts only while it is reported
            finished.add(stamps[file])
        else:
            yield Notice(
                f"{file.name}: {len(unreadable)} of its events cannot be read, from line {unreadable[0]} on.",
                "An event needs a job or a dataset, and each dataset a namespace and a name.",
                reason="unreadable_row",
            )
    yield Declarations(pa.Table.from_pylist(rows, DECLARED_EDGES), list(labels))
    reading.carried["events"] = sorted(finished)


def _stamp(file: InputFile) -> str:
    status = file.path.stat()
    return blake2b(repr((file.name, status.st_size, status.st_mtime_ns)).encode(), digest_size=8).hexdigest()


def _in_period(time: datetime | None, request: Pull) -> bool:
    return time is None or ((request.since or time) <= time and (not request.until or time < request.until))


def _sole_event(file: InputFile) -> Json | None:
    """A small file of one event is read without the machinery for rows, which would cost far more."""
    try:
        found = json.loads(file.head)
    except (RecursionError, ValueError):
        return None
    is_event = isinstance(found, dict) and ("job" in found or "dataset" in found)
    return found if is_event and file.text() == file.head else None


def _events(file: InputFile) -> Iterator[tuple[int, Event | None]]:
    if sole := _sole_event(file):
        yield 1, _event(sole)
        return
    for batch in file.rows(("eventTime", "eventType", *_PARTS)):
        for row in batch.to_pylist():
            yield row[LINE], None if row[UNREADABLE] else _event(row, nested_as_text=True)


def _event(given: Json, nested_as_text: bool = False) -> Event | None:
    try:
        parts = {part: given[part] for part in _PARTS if given.get(part)}
        if nested_as_text:
            parts = {part: json.loads(text) for part, text in parts.items()}
        return Event(_time(given.get("eventTime")), given.get("eventType"), parts)
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        return None  # the JSON does not have the spec's shape


def _time(text: Any) -> datetime | None:
    """An event with no time that can be read takes effect when it is harvested."""
    try:
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (OverflowError, TypeError, ValueError):
        return None


def _status(event_type: str | None, run_id: str | None, job_type: Json) -> str:
    event_type = (event_type or "").upper()
    if job_type.get("processingType") == "STREAMING":
        # It never completes: it moves data while it runs, and an abort is how it is stopped.
        return {"FAIL": "failed", "ABORT": "running"}.get(event_type, "success")
    if event_type in ("FAIL", "ABORT"):
        return "failed"
    return "success" if event_type == "COMPLETE" or not (event_type or run_id) else "running"


def _feeds_fields(source: Json, facet: Json) -> bool:
    fields = (facet.get("fields") or {}).values()
    named = (other for field in fields for other in field.get("inputs") or () if "name" in other)
    return any(_key(other) == _key(source) for other in named)


def _facet(holder: Json, name: str) -> Json:
    facet = (holder.get("facets") or {}).get(name) or {}
    return {} if facet.get("_deleted") else facet


def _key(dataset: Json) -> tuple[str, str]:
    return _text(dataset["namespace"]), _text(dataset["name"])


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError("expected text")
    # JSON allows half a character.
    return value if value.isascii() else value.encode(errors="replace").decode()
