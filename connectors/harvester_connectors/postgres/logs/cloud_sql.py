"""Cloud Logging's entries for Cloud SQL and AlloyDB: the server's lines, and pgAudit's as fields."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.rows import LINE, UNREADABLE
from harvester_connectors.postgres.logs.entries import FOREIGN
from harvester_connectors.postgres.logs.reports import audit_message
from harvester_connectors.postgres.logs.stderr import Line

_NAMES = ("text_payload", "proto_payload", "timestamp", "insert_id", "log_name")
_SERVERS_LOG = "postgres.log"
_SIGN = re.compile(r"googleapis\.com(?:%2F|/)postgres\.log|\.audit\.v1\.PgAuditEntry")
_TIMESTAMP = re.compile(r'"timestamp":\s*"([^"]+)"')


def recognises(file: InputFile) -> bool:
    return bool(_SIGN.search(file.head)) and (file.has("text_payload") or file.has("proto_payload"))


def starts_at(file: InputFile) -> str:
    return min((time for block in file.blocks() for time in _TIMESTAMP.findall(block)), default="")


def server_lines(file: InputFile) -> Iterator[Line]:
    chunks: dict[tuple[Any, ...], dict[int, str]] = {}
    for batch in _oldest_first(file).to_batches(10_000):
        for row in batch.to_pylist():
            time = row["timestamp"].isoformat() if row["timestamp"] else ""
            text = row["text_payload"]
            try:
                if row[UNREADABLE]:
                    text = None
                elif "PgAuditEntry" in (row["proto_payload"] or ""):
                    text = _audit_line(json.loads(row["proto_payload"])["request"], chunks)
                elif not (row["log_name"] or _SERVERS_LOG).endswith(_SERVERS_LOG) or text is None:
                    file.skipped[FOREIGN] += 1
                    continue
            except (KeyError, TypeError, ValueError):
                text = None
            if text is None:
                yield row[LINE], None, (time, "")
            elif text:
                # An entry is one line of a message, or all of it, and then its lines may have no tab.
                yield row[LINE], re.sub(r"\n\t", "\n", text.removesuffix("\n")) + "\n", (time, "")
    yield from ((number, None, ("", "")) for number in range(-len(chunks), 0))


def _oldest_first(file: InputFile) -> pa.Table:
    """`gcloud logging read` gives the newest first, and a sink keeps no order."""
    rows = pa.concat_tables(file.rows(_NAMES, ["timestamp"]))
    times = rows["timestamp"].drop_null().cast(pa.int64())
    is_reversed = len(times) > 1 and times[0].as_py() > times[-1].as_py()
    counter = pc.struct_field(pc.extract_regex(rows["insert_id"], r";i=(?P<i>[0-9a-f]+)"), "i")
    order = [("timestamp", "ascending"), ("counter", "ascending")]
    rows = rows.append_column("counter", pc.utf8_lpad(counter, 16, "0"))
    return rows.sort_by([*order, (LINE, "descending" if is_reversed else "ascending")])


def _audit_line(entry: dict[str, Any], waiting: dict[tuple[Any, ...], dict[int, str]]) -> str:
    """Empty until all the chunks of a long statement have come."""
    key = session, number, inner = entry["databaseSessionId"], entry["statementId"], entry["substatementId"]
    chunks = waiting.setdefault(key, {})
    chunks[int(entry.get("chunkIndex", 1))] = entry.get("statement", "")
    if len(chunks) < int(entry.get("chunkCount", 1)):
        return ""
    text = "".join(chunk for _, chunk in sorted(waiting.pop(key).items()))
    message = audit_message(int(number), int(inner), entry["auditClass"], entry["command"], text)
    return f"[{int(session)}]: db={entry['database']},user={entry['user']} LOG:  {message}"
