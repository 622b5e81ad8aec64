"""Leaving out the dbt models that a change cannot touch, so that a large project is checked quickly."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa

from harvester.errors import HarvesterError
from harvester.harvest.digests import Digests
from harvester.harvest.engine_key import engine_key
from harvester.harvest.scripts import statement_rows
from harvester.lake.key import find_key
from harvester.lake.reader import Reader
from harvester.masking.outline import outline
from harvester.masking.shaper import Shaper
from harvester.names import last_part
from harvester.records import Script
from harvester.scripts.split import split_statements
from harvester.sql_files import literal, load_queries
from harvester_connectors.dbt.manifest import type_of

_OF_TABLES = ("CREATE", "ALTER", "DROP", "INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE")
_NAME = re.compile(r"""(?:\.|\b(?:from|join)\s+)["`\[]?(\w+)(?!\w|["`\]]?\.)""")


def touched(
    scripts: Sequence[tuple[str, Script]], same: set[str], others: Sequence[Script], dialect: str
) -> list[Script]:
    """Of some scripts with their tables, those that differ, and all that they or the others reach."""
    changed = [(table, script) for table, script in scripts if script.writer not in same]
    outlines = [outline(text, dialect) for other in others for text in split_statements(other.text, dialect)]
    # A function, a schema or a call may concern any model.
    if any(type_of(script.writer) == "function" for _, script in changed) or not all(
        found.targets and found.verb in _OF_TABLES for found in outlines
    ):
        return [script for _, script in scripts]
    # By the text, since a model may name a table without `ref` or `source`.
    naming = defaultdict(list)
    for table, script in scripts:
        for name in {*_NAME.findall(script.text.lower()), *map(_key, (table, *script.hints))}:
            naming[name].append((table, script))
    for name in (_key(target[-1][0]) for found in outlines for target in found.targets):
        changed += naming.pop(name, ())
    for table, _ in changed:
        changed += naming.pop(_key(table), ())
    wanted = {script.writer for _, script in changed}
    return [script for _, script in scripts if script.writer in wanted]


def _key(table: str) -> str:
    return last_part(table).lower()


def as_harvested(reader: Reader, scripts: list[Script], project: str, system: str) -> set[str]:
    """The writers whose statements are those of the lake's manifest."""
    query = load_queries(__file__, "dbt.sql")["harvested"]
    stored = dict(reader.db.execute(query, {"project": project, "system": system}).fetchall())
    key = None
    with suppress(HarvesterError):
        key = find_key(reader.store)
    if not (key and stored and scripts):
        return set()
    [(dialect,)] = reader.db.execute(
        "SELECT dialect FROM store.systems WHERE system = ?", [system]
    ).fetchall()
    digests = Digests(reader.db, lambda table: f"store.{table}", key)
    shaper = Shaper(
        reader.db,
        f"(FROM store.skeletons WHERE engine = {literal(engine_key())})",
        for_lake=lambda template: digests.shown(template, dialect),
        key={"key": key.secret, "key_id": key.id},
    )
    # One by one, since putting them in order costs more than masking them.
    rows = pa.concat_tables(statement_rows([script], dialect, "") for script in scripts).combine_chunks()
    shaped = shaper.shape(rows.append_column("place", [range(len(rows))]), dialect)
    proposed = defaultdict(list)
    for row in shaped.select(["writer", "shape_id", "names", "filter_mark"]).to_pylist():
        proposed[row.pop("writer")].append(row)
    if digests.could_not_compare:
        return set()
    return {writer for writer, statements in proposed.items() if stored.get(writer) == statements}
