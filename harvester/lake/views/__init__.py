"""The views, and `lake.sql`, which gives them to stock DuckDB.

One text serves our own readers and `lake.sql`. Each first defines `store.*` and `as_of()` in its own way.
"""

import re

from harvester.lake.store import Store
from harvester.lake.tables import FORMAT, Table, tables, upgrade
from harvester.lineage.reasons import REASONS
from harvester.names import LOCATION
from harvester.sql_files import literal, load_sql

PUBLIC_VIEWS = (
    "column_edges",
    "field_edges",
    "edge_history",
    "table_edges",
    "queries",
    "column_reads",
    "catalog_columns",
    "coverage",
    "gaps",
    "routines",
    "bi_nodes",
    "table_usage",
    "column_usage",
    "joins",
    "snapshots",
)
# Each may use those before it.
_FILES = (
    "time.sql",
    "routines.sql",
    "edges.sql",
    "queries.sql",
    "labels.sql",
    "dbt.sql",
    "catalog.sql",
    "gaps.sql",
    "coverage.sql",
    "dashboards.sql",
    "usage.sql",
)
INTERNAL = "CREATE SCHEMA internal;\n"  # how `definitions` starts
LAKE_SQL = "lake.sql"
_SPLICE = "\x01"  # around an expression within the text of a query


def undeclared_gaps(doubts: str, edges: str) -> str:
    return load_sql(__file__, "doubts.sql").format(doubts=doubts, edges=edges)


def definitions() -> str:
    reasons = ",\n".join(
        f"    ({literal(word)}, {literal(reason.meaning)}, {literal(reason.remedy)})"
        for word, reason in REASONS.items()
    )
    return "\n".join(
        [
            INTERNAL,
            f"CREATE MACRO internal.is_location(name) AS regexp_matches(name, {literal(LOCATION)});\n",
            f"CREATE VIEW internal.reasons AS FROM (VALUES\n{reasons}\n) AS _(reason, meaning, remedy);\n",
            f"CREATE VIEW internal.doubts AS\n{undeclared_gaps('store.doubts', 'store.edges')}",
            f"UNION ALL BY NAME\n{load_sql(__file__, 'fills.sql')};\n",
            *(load_sql(__file__, name) for name in _FILES),
        ]
    )


def renew_lake_sql(store: Store) -> None:
    """It names no snapshot, so only another release changes it."""
    if store.read(LAKE_SQL) != (script := _script()):
        store.write(LAKE_SQL, script)


def _script() -> bytes:
    views = definitions()
    stored = (
        f"SET VARIABLE lake_{name} = {_query_text(table)};\n"
        f"CREATE VIEW store.{name} AS FROM query(getvariable('lake_{name}'));\n"
        for name, table in tables().items()
        if f"store.{name}" in views
    )
    script = "\n".join([load_sql(__file__, "stock.sql").replace("$format", str(FORMAT)), *stored, views])
    # So that reading it again moves a session on to the newest snapshot.
    script = re.sub(r"^CREATE (VIEW|MACRO) ", r"CREATE OR REPLACE \1 ", script, flags=re.MULTILINE)
    return script.replace("CREATE SCHEMA ", "CREATE SCHEMA IF NOT EXISTS ").encode()


def _query_text(table: Table) -> str:
    """An expression for the text of the table's query, in whichever format the snapshot is."""
    text = _files_of(table)
    for older in range(1, FORMAT):
        if query := upgrade(older, lambda stored: f"{_SPLICE}{_files_of(stored)}{_SPLICE}").get(table.name):
            pieces = query.split(_SPLICE)
            pieces[::2] = map(literal, pieces[::2])
            text = f"if(getvariable('lake_format') = {older}, {' || '.join(pieces)}, {text})"
    return text


def _files_of(table: Table) -> str:
    return f"store.files_of('{table.name}', {literal(table.read_options)}, {literal(table.select())})"
