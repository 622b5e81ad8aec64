"""Taking in inputs that have no times. Each takes effect when harvested, and replaces its last version."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from hashlib import blake2b
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harvester.harvest.statements import Defaults, StatementIntake
from harvester.harvest.systems import System
from harvester.lake.transaction import Transaction
from harvester.masking.outline import outline
from harvester.names import ends_alike
from harvester.records import STATEMENTS, Script, Scripts
from harvester.scripts.split import split_statements

_Name = tuple[str, ...]
_KNOWN = "SELECT DISTINCT writer FROM {runs} WHERE writer IN ? AND status = 'success'"
_BUILT = """
SELECT DISTINCT writer, lower(unnest(targets)) FROM {outcomes}
SEMI JOIN (FROM {runs} WHERE writer IN ? AND status = 'success' AND origin = 'log')
    USING (query_id, effective_at)
"""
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
    staying = _staying(txn, inputs, system)
    scripts = [script for script in scripts if script.writer not in staying]
    shaped = intake.shape(statement_rows(scripts, system.dialect, version), system, defaults)
    contents: dict[str, list[object]] = {}
    for writer, *lineage in zip(
        *shaped.select(["writer", "shape_id", "names", "filter_mark"]).to_pydict().values(), strict=True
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
            intake.add(shaped.filter(pc.is_in(shaped["writer"], pa.array(writers))), system, origin, now)
    return sum(len(lineage) for writer, lineage in contents.items() if writer not in changed), True


def _staying(txn: Transaction, inputs: list[Scripts], system: System) -> set[str]:
    """Uncompiled models that stay as they were: a failed build skipped them, or the log shows them."""
    every = (script for given in inputs for script in given.scripts)
    tables = {one.writer: (one.destination or "").lower() for one in every if one.problem == "not_compiled"}
    if not tables:
        return set()
    scans = {name: txn.scan(name, system.name) for name in ("runs", "outcomes")}
    built = txn.db.execute(_BUILT.format(**scans), [list(tables)]).fetchall()
    staying = {writer for writer, table in built if tables.get(writer) == table}
    if not_run := [writer for given in inputs for writer in given.not_run]:
        staying |= {writer for (writer,) in txn.db.execute(_KNOWN.format(**scans), [not_run]).fetchall()}
    return staying


def _document(given: Scripts, contents: dict[str, list[object]], now: datetime) -> dict[str, Any]:
    writers = sorted({script.writer for script in given.scripts})
    digest = version_digest(writers, contents)
    return {"name": given.name, "effective_at": now, "digest": digest, "writers": writers}


def version_digest(writers: list[str], contents: dict[str, list[object]]) -> str:
    """`contents` has each statement's shape id, generated names and keyed filter digest, by writer.

    So a new comment is no new version, and no literal can be guessed from it.
    """
    listed = [(writer, contents.get(writer)) for writer in sorted(writers)]
    return blake2b(repr(listed).encode(), digest_size=12).hexdigest()


def _is_in_force(document: dict[str, Any], latest: list[tuple[str, str, list[str]]]) -> bool:
    """A file may have been harvested alone since its folder was, or the other way round."""
    writers = set(document["writers"])
    related = [
        (name, digest) for name, digest, others in latest if name == document["name"] or writers & set(others)
    ]
    return bool(related) and related[-1] == (document["name"], document["digest"])


def builders_first(scripts: Sequence[Sequence[str]], dialect: str) -> list[int]:
    """The indexes of the scripts, those that build a table before those that read it.

    Each script is its statements. Ties and cycles keep the given order.
    """
    touched = [_Touched(statements, dialect) for statements in scripts]
    by_table: dict[str, list[tuple[_Name, int]]] = {}
    for index, script in enumerate(touched):
        for name in sorted(script.made | script.written | script.read):
            by_table.setdefault(name[-1], []).append((name, index))

    def earlier(index: int) -> Iterator[int]:
        script = touched[index]
        for name in sorted(script.written | script.read | script.dropped):
            for other_name, other in by_table.get(name[-1], ()):
                if (
                    other != index
                    and ends_alike(name, other_name)
                    and script.waits(name, touched[other], other_name)
                ):
                    yield other

    order: list[int] = []
    visited: set[int] = set()
    for root in range(len(scripts)):
        stack = [] if root in visited else [(root, earlier(root))]
        visited.add(root)
        while stack:
            index, waiting_for = stack[-1]
            following = next((other for other in waiting_for if other not in visited), None)
            if following is None:
                order.append(stack.pop()[0])
            else:
                visited.add(following)
                stack.append((following, earlier(following)))
    return order


class _Touched:
    def __init__(self, statements: Sequence[str], dialect: str) -> None:
        self.made: set[_Name] = set()
        self.written: set[_Name] = set()
        self.dropped: set[_Name] = set()
        self.read: set[_Name] = set()
        for statement in statements:
            found = outline(statement, dialect)
            targets = {"create": self.made, "drop": self.dropped}.get(found.verb.lower(), self.written)
            targets.update(tuple(part.lower() for part, _ in name) for name in found.targets)
            self.read.update(tuple(part.lower() for part, _ in name) for name in found.mentions)
        self.dropped -= self.made
        self.written -= self.made
        self.read -= self.made | self.written | self.dropped

    def waits(self, name: _Name, other: "_Touched", other_name: _Name) -> bool:
        """Making a table comes first, then filling it, then reading it, then dropping it."""
        if other_name in other.made or name in self.dropped:
            return True
        return name in self.read and other_name in other.written
