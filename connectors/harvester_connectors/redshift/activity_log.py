"""The user activity log. An entry is written before its statement runs, and no outcome follows."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from harvester.records import Batch, Statements
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.redshift.history import OWN_WORK

_ENTRY = re.compile(
    r"^(?:\d{4}-[\d:.T-]{14,30}Z )?"  # CloudWatch's export puts its own time first
    r"'(\d{4}-\d\d-\d\dT[\d:.]+)Z? UTC \[ db=(.{0,130}?) user=(.{0,130}?) "
    r"pid=(\d+) userid=\d+ xid=(\d+) \]' LOG: ?",
    re.MULTILINE,
)
_FIELDS = ("started_at", "database", "user_name", "session_id", "transaction_id", "text")


def recognises(file: InputFile) -> bool:
    return file.container == "text" and _ENTRY.match(file.head.lstrip()) is not None


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    held: list[str] = []  # the last entry so far, whose further lines may be in the next block
    for block in file.blocks():
        continued, *fields = _ENTRY.split(block)
        if held:
            held[-1] += continued
        if fields:
            yield _statements(file, held + fields[: -len(_FIELDS)])
            held = fields[-len(_FIELDS) :]
    yield _statements(file, held)


def _statements(file: InputFile, fields: list[str]) -> Statements:
    columns = {
        name: pa.array(fields[place :: len(_FIELDS)], pa.string()) for place, name in enumerate(_FIELDS)
    }
    columns["started_at"] = file.times.parse(pc.binary_join_element_wise(columns["started_at"], "Z", ""))
    columns["text"] = pc.utf8_rtrim_whitespace(columns["text"])
    rows = pa.table(columns).filter(pc.not_equal(columns["user_name"], "rdsdb"))
    file.skipped[OWN_WORK] += len(columns["text"]) - len(rows)
    return Statements(rows, "redshift")
