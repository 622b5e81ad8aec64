"""Taking in catalogs: store a listing for each table that differs from its last."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import pyarrow as pa

from harvester.errors import HarvesterError
from harvester.harvest.statements import Defaults, StatementIntake
from harvester.harvest.systems import System
from harvester.lake.transaction import Transaction
from harvester.lineage.comments import comments_in
from harvester.lineage.model import Column, TableSchema
from harvester.lineage.names import is_other_name
from harvester.lineage.statements.parents import parents_in_sql
from harvester.masking.outline import outline
from harvester.names import BACKUP, LOCATION, SHARD, join, split
from harvester.records import CATALOG, Catalog, Notice, table_name, with_all_columns
from harvester.replay.standalone import context_of, objects_made_by
from harvester.scripts.split import split_statements
from harvester.sql_files import literal, load_queries, load_sql

_PARTS = ", ".join(
    f"""CASE WHEN '.' IN {part} THEN '"' || {part} || '"' ELSE nullif({part}, '') END"""
    for part in ("database", "schema", '"table"')
)


@dataclass(frozen=True, slots=True)
class Listed:
    tables: int  # in the catalog, whether changed or not
    earliest_change: datetime | None
    first_listed: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    read_at: datetime | None = None  # when it takes effect in the replay, if it changes anything


def take_catalogs(
    txn: Transaction,
    intake: StatementIntake,
    catalogs: list[Catalog],
    system: System,
    defaults: Defaults,
    now: datetime,
) -> Listed:
    """The catalogs are of one time: one from a warehouse, or all the files of a harvest."""
    db, sql = txn.db, load_queries(__file__, "listings.sql")
    rows = intake.forgotten.unmasked(pa.concat_tables(_rows(given, system, defaults) for given in catalogs))
    # A definition is not masked yet, so it stays out of DuckDB, which may spill to disk.
    named = rows.drop_columns("definition").append_column("is_defined", rows["definition"].is_valid())
    db.register("catalog", named.append_column("place", pa.arange(0, len(rows))))
    context = context_of(system.dialect, defaults.database, defaults.schema)
    database = context.database or (rows["database"].null_count and intake.only_database(system)) or None
    names = {"database": database, "schema": next(iter(context.search_path), None)}
    db.execute(sql["listed"].format(parts=_PARTS), names | {"location": LOCATION})
    if system.shards:
        db.execute(sql["fold_shards"], {"shard": SHARD, "backup": BACKUP})
    listings, given = txn.scan("listings", system.name), catalogs[0]
    db.execute(sql["last_listed"].format(listings=listings))
    defined = db.sql(sql["definitions"]).to_arrow_table()
    defined = defined.append_column("text", rows["definition"].take(defined["defined_in"]))
    db.register("defined", intake.shape(defined, system, defaults))

    [(last, tables)] = db.execute(
        "SELECT max(observed_at), (SELECT count(*) FROM listed WHERE kind <> 'routine') FROM last_listed"
    ).fetchall()
    at = max(given.observed_at or now, last + timedelta(microseconds=1)) if last else given.observed_at or now
    dated, described = given.observed_at is not None, given.written_at is not None
    if given.written_at:
        at = min(given.written_at, now)
        db.execute(sql["outranked"], {"at": at})
    db.execute(sql["relisted"], {"complete": given.complete})
    notices = _find_unlisted(txn, given, system) if last and not described else []

    new = sql["new_listings"] + (f" UNION ALL BY NAME {sql['dropped']}" if last and not described else "")
    times = f"{literal(at)} AS observed_at"
    stats = sql["new_stats"].format(table_stats=txn.scan("table_stats", system.name))
    if db.execute(f"FROM ({stats}) LIMIT 1").fetchall():
        txn.append("table_stats", f"SELECT *, {times} FROM ({stats})", system.name)
    if not db.execute(f"FROM ({new}) LIMIT 1").fetchall():
        return Listed(tables, None, notices=notices)
    times += f", {literal(at + given.lag)} AS read_at, {dated} AS dated, {described} AS described"
    txn.append("listings", f"SELECT *, {times} FROM ({new})", system.name)
    if defined and (definitions := db.sql(sql["definition_runs"], params={"at": at}).to_arrow_table()):
        intake.add(definitions, system, "catalog")
    first_listed = [name for (name,) in db.execute(sql["first_listed"].format(listings=listings)).fetchall()]
    missed = load_sql(__file__, "missed.sql").format(listings=txn.scan("listings", system.name))
    reaches_back = sql["reaches_back"].format(missed=missed, tallies=txn.scan("tallies", system.name))
    earlier = last and db.execute(reaches_back, {"at": at}).fetchall()[0][0]
    return Listed(tables, min(earlier or at, at), first_listed, notices, at + given.lag)


def _find_unlisted(txn: Transaction, given: Catalog, system: System) -> list[Notice]:
    """Make the table `unlisted`, and tell of the schemas that are gone as a whole."""
    sql, complete = load_queries(__file__, "listings.sql"), {"complete": given.complete}
    seen = {"whole_schemas": list(given.whole_schemas), "lacks_routines": given.lacks_routines}
    unlisted = sql["unlisted"].format(changes=txn.scan("changes", system.name))
    txn.db.execute(unlisted, seen | complete | {"dated": given.observed_at is not None})
    vanished = sql["vanished_schemas"].format(listings=txn.scan("listings", system.name))
    return [_vanished(schema, count) for schema, count in txn.db.execute(vanished, complete).fetchall()]


def _vanished(schema: str, tables: int) -> Notice:
    return Notice(
        f"Schema {schema} is no longer in the catalog. Its {tables} tables are kept as last known.",
        "Restore the harvester's grant on it, if it was lost.",
        reason="schema_vanished",
        table=f"{schema}.*",
    )


def schemas_in(catalog: Catalog, system: System, defaults: Defaults) -> list[TableSchema]:
    if catalog.rows is None:
        made, _ = objects_made_by(
            catalog.ddl or "", context_of(system.dialect, defaults.database, defaults.schema)
        )
        if known := [table for table, _ in made if table.columns or table.parents]:
            return known
    tables: dict[str, list[Column]] = {}
    for row in _rows(catalog, system, defaults).sort_by("position").to_pylist():
        if row["table"] and row["column"]:
            name = table_name(
                row["database"] or defaults.database, row["schema"] or defaults.schema, row["table"]
            )
            tables.setdefault(name, []).append(Column(row["column"], row["data_type"]))
    return [TableSchema(name, tuple(columns)) for name, columns in tables.items()]


def _rows(catalog: Catalog, system: System, defaults: Defaults) -> pa.Table:
    if catalog.rows is not None:
        return with_all_columns(catalog.rows, CATALOG)
    rows = list(_rows_of_ddl(catalog.ddl or "", system, defaults))
    if not rows:
        raise HarvesterError(
            "The catalog file has no CREATE TABLE statement that could be understood.",
            "Check --dialect, or give an export of INFORMATION_SCHEMA.COLUMNS.",
        )
    return pa.Table.from_pylist(rows, CATALOG)


def _rows_of_ddl(ddl: str, system: System, defaults: Defaults) -> Iterator[dict[str, object]]:
    made, routines = objects_made_by(ddl, context_of(system.dialect, defaults.database, defaults.schema))
    definitions = _definitions(ddl, system.dialect, [table.name for table, kind in made if "view" in kind])
    for routine, text in routines:
        home = split(routine.table or routine.name)[:-1]
        names = dict(zip(("schema", "database"), reversed(home), strict=False))
        own = routine.key[len(join(home)) + 1 :] if home else routine.key
        yield names | {"table": own, "kind": "routine", "definition": text}
    comments = dict(comments_in(split_statements(ddl, system.dialect), system.dialect))
    endings = Counter(ending for table, _ in made for ending in _endings(table.name))

    def comment(table: str, column: str | None) -> str | None:
        """A short name counts only if no other table has it."""
        own = (ending for ending in _endings(table) if endings[ending] == 1)
        return next(filter(None, (comments.get((ending, column)) for ending in own)), None)

    for table, kind in made:
        names = dict(zip(("table", "schema", "database"), reversed(split(table.name)), strict=False))
        definition = parents_in_sql(table) or definitions.get(table.name)
        if is_other_name(table):  # its columns are those of the table that it stands for
            yield names | {"kind": table.parents[0].role, "definition": definition}
            continue
        for position, column in enumerate(table.columns, 1):
            yield names | {
                "column": column.name,
                "position": position,
                "data_type": column.data_type,
                "kind": kind,
                "description": comment(table.name, column.name.lower()) if comments else None,
                "table_description": comment(table.name, None) if position == 1 else None,
                "definition": definition if position == 1 else None,
            }


def _endings(table: str) -> list[tuple[str, ...]]:
    parts = split(table.lower())
    return [tuple(parts[start:]) for start in range(len(parts))]


def _definitions(ddl: str, dialect: str, views: list[str]) -> dict[str, str]:
    """A definition is read in its view's schema, so one whose sources lean on another default is left out."""
    by_ending = defaultdict(list)
    for view in views:
        for ending in _endings(view):
            by_ending[ending].append(view)
    definitions: dict[str, str] = {}
    for text in split_statements(ddl, dialect) if views else ():
        verb, targets, mentions = outline(text, dialect)
        if verb == "CREATE" and targets and all(len(mention) >= len(targets[0]) for mention in mentions):
            found = by_ending[tuple(part.lower() for part, _ in targets[0])]
            definitions |= {found[0]: text} if len(found) == 1 else {}
    return definitions
