"""Taking in inputs that have no times. Each takes effect when harvested, and replaces its last version."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from hashlib import blake2b
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harvester.harvest.ordering import builders_first
from harvester.harvest.statements import Defaults, StatementIntake
from harvester.harvest.systems import System
from harvester.lake.transaction import Transaction
from harvester.records import STATEMENTS, Script, Scripts
from harvester.scripts.split import split_statements

_LATEST = """
SELECT name, digest, writers FROM {documents}
QUALIFY effective_at = max(effective_at) OVER (PARTITION BY name) ORDER BY effective_at
"""


def statement_rows(scripts: Sequence[Script], dialect: str, version: str) -> pa.Table:
    """The scripts' statements as log rows, builders first. Each script is a session of its own."""
    texts = [
        [script.text] if script.problem else split_statements(script.text, dialect) for script in scripts
    ]
    order = builders_first(texts, dialect) if len(scripts) > 1 else range(len(scripts))
    rows = [row for index in order for row in _rows(scripts[index], texts[index], version)]
    return pa.Table.from_pylist(rows, STATEMENTS)


def _rows(script: Script, texts: list[str], version: str) -> Iterator[dict[str, Any]]:
    for number, text in enumerate(texts, 1):
        yield {
            "query_id": f"{script.writer}:{number}#{version}",
            "text": text,
            "session_id": f"{script.writer}#{version}",
            "database": script.database,
            "schema": script.schema,
            "writer": script.writer,
            "run_id": version,
            "destination": script.destination,
            "hints": list(script.hints) or None,
            "problem": script.problem,
        }


def take_scripts(
    txn: Transaction,
    intake: StatementIntake,
    inputs: list[Scripts],
    system: System,
    defaults: Defaults,
    now: datetime,
) -> tuple[int, bool]:
    """Gives the number of statements that were seen before, and whether any input is new."""
    version = str(txn.base.snapshot_id + 1 if txn.base else 1)
    scripts = list({script.writer: script for given in inputs for script in given.scripts}.values())
    shaped = intake.shape(statement_rows(scripts, system.dialect, version), system, defaults)
    contents: dict[str, list[object]] = {}
    for writer, *lineage in zip(
        *shaped.select(["writer", "shape_id", "names"]).to_pydict().values(), strict=True
    ):
        contents.setdefault(writer, []).append(lineage)
    latest = txn.db.execute(_LATEST.format(documents=txn.scan("documents", system.name))).fetchall()
    documents = [_document(given, contents, now) for given in inputs]
    new = [document for document in documents if not _is_in_force(document, latest)]
    if not new:
        return len(shaped), False
    txn.db.register("new_documents", pa.Table.from_pylist(new))
    txn.append("documents", "FROM new_documents", system.name)
    declared = {script.writer for given in inputs if given.declared for script in given.scripts}
    changed = {writer for document in new for writer in document["writers"]}
    for origin, writers in (("declared", changed & declared), ("script", changed - declared)):
        if writers:
            intake.add(shaped.filter(pc.is_in(shaped["writer"], pa.array(writers))), system, origin)
    return sum(len(lineage) for writer, lineage in contents.items() if writer not in changed), True


def _document(given: Scripts, contents: dict[str, list[object]], now: datetime) -> dict[str, Any]:
    # Made from templates, so a new comment is no new version, and no literal can be guessed from it.
    writers = sorted({script.writer for script in given.scripts})
    digest = blake2b(repr([(writer, contents.get(writer)) for writer in writers]).encode(), digest_size=12)
    return {"name": given.name, "effective_at": now, "digest": digest.hexdigest(), "writers": writers}


def _is_in_force(document: dict[str, Any], latest: list[tuple[str, str, list[str]]]) -> bool:
    """A file may have been harvested alone since its folder was, or the other way round."""
    writers = set(document["writers"])
    related = [
        (name, digest) for name, digest, others in latest if name == document["name"] or writers & set(others)
    ]
    return bool(related) and related[-1] == (document["name"], document["digest"])
