"""Leaving out the dbt models that a change cannot touch, so that a large project is checked quickly."""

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
from harvester.masking.shaper import Shaper
from harvester.records import Script
from harvester.sql_files import literal, load_queries
from harvester_connectors.dbt.manifest import type_of


def touched(reader: Reader, scripts: Sequence[tuple[str, Script]], project: str, system: str) -> list[Script]:
    """Of some scripts with their tables, those that differ from the lake's manifest, and all that follow."""
    same = _as_harvested(reader, [script for _, script in scripts], project, system)
    changed = [(table, script) for table, script in scripts if script.writer not in same]
    if any(type_of(script.writer) == "function" for _, script in changed):
        return [script for _, script in scripts]
    children = defaultdict(list)
    for table, script in scripts:
        for parent in script.hints:
            children[parent].append((table, script))
    for table, _ in changed:
        changed += children.pop(table, ())
    wanted = {script.writer for _, script in changed}
    return [script for _, script in scripts if script.writer in wanted]


def _as_harvested(reader: Reader, scripts: list[Script], project: str, system: str) -> set[str]:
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
