"""Files of OpenLineage events: one a line, in an array, or alone."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any

import pyarrow as pa

from harvester.records import DECLARED_EDGES, Batch, Declarations, Label, Notice, Pull
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.rows import LINE, UNREADABLE
from harvester_connectors.openlineage.event import Event, Json

_PARTS = ("job", "run", "dataset", "inputs", "outputs")
_KEYS = ("eventTime", "eventType", "producer", "schemaURL", *_PARTS)
_BATCH_ROWS = 100_000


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
