"""Folding declarations into the lake's edges."""

from collections.abc import Callable, Iterator, Mapping

import pyarrow as pa
from duckdb import DuckDBPyConnection

from harvester.config import Config
from harvester.declared.ends import End, Ends, Given
from harvester.declared.known import Known, name_parts
from harvester.declared.projects.lifetimes import fold_projects
from harvester.declared.same import join_systems, shares_locations
from harvester.lake.transaction import Transaction
from harvester.names import join
from harvester.namespaces import OWN_NAMESPACE
from harvester.records import Notice
from harvester.sql_files import literal, load_queries

DECLARED = "(declared)"  # the `system` of the rows that are made here
_RESULTS = ("edges", "links", "doubts")
_TEXT = pa.string()
_ENDS = pa.schema(
    [
        *((f"given_{field}", _TEXT) for field in Given._fields),
        *((name, _TEXT) for name in ("system", "table_name", "column_name", "stem", "last_part", "problem")),
        ("candidates", pa.list_(_TEXT)),
    ]
)


def publish(txn: Transaction, config: Config, engine: str) -> list[Notice]:
    """Make the declared edges anew from all declarations, `same_as`, and what the replay now shows."""
    db = txn.db
    stated = any(file.table in ("declarations", "projects") for file in txn.files)
    if not (stated or config.same_as or _has_results(txn) or shares_locations(txn)):
        return []
    view_replayed(db, txn.scan)
    queries = load_queries(__file__, "lifetimes.sql")
    db.execute(f"CREATE OR REPLACE TEMP VIEW declared_stored AS {txn.scan('declarations')}")
    db.execute(queries["accepted"], {"own": f"{OWN_NAMESPACE}/"})
    db.execute(queries["one_namespace"])
    known = Known(db)
    fold_projects(txn, known, DECLARED, engine)
    given = [Given(*row) for row in db.execute(queries["given_ends"]).fetchall()]
    _register(db, Ends(known, config).resolve(given))
    for step in ("resolved", "edges_of_runs", "spans"):
        db.execute(queries[step])
    notices = [*_unmatched(db, queries["problems"]), *join_systems(txn, known, config.same_as)]
    db.execute(queries["lifetimes"])
    for table in _RESULTS:
        txn.replace(table, queries[table], DECLARED)
    return notices


def view_replayed(db: DuckDBPyConnection, scan: Callable[[str], str]) -> None:
    """What the logs and catalogs show, under the names that `Known` reads."""
    for table in ("systems", "listings", "lives", "locations", "changes", *_RESULTS):
        rows = f"FROM {scan(table)} WHERE system <> {literal(DECLARED)}"
        db.execute(f"CREATE OR REPLACE TEMP VIEW lake_{table} AS {rows}")


def _has_results(txn: Transaction) -> bool:
    rows = txn.scan("links", DECLARED)
    return txn.has_rows("links", DECLARED) and bool(txn.db.execute(f"FROM {rows} LIMIT 1").fetchall())


def _register(db: DuckDBPyConnection, ends: Mapping[Given, End]) -> None:
    rows = []
    for given, end in ends.items():
        # An unknown name may be a table's or a column's: the edge's other end decides.
        parts = name_parts(end.node.table) if end.problem and not end.found and not end.column else ()
        split = (join(parts[:-1]), parts[-1]) if len(parts) > 1 else (None, None)
        problem = end.problem
        if problem and end.candidates:
            problem += f" (it could be {', '.join(':'.join(node) for node in end.candidates[:5])})"
        values = (*given, *end.node, end.column, *split, problem, [node.table for node in end.candidates])
        rows.append(dict(zip(_ENDS.names, values, strict=True)))
    db.register("declared_ends", pa.Table.from_pylist(rows, _ENDS))


def _unmatched(db: DuckDBPyConnection, query: str) -> Iterator[Notice]:
    for detail, from_event in db.execute(query).fetchall():
        if from_event:
            remedy = "Give each system its namespace under `openlineage: namespaces:` in the configuration."
        else:
            remedy = "Mend or lengthen the name; or, if no warehouse lists it, add it under `nodes`."
        yield Notice(f"{detail}.", remedy)
