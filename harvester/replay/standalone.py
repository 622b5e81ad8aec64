"""Replaying some SQL on its own, with no log around it."""

from collections.abc import Mapping
from functools import lru_cache

from harvester.dialects import rules
from harvester.lineage.model import Context, TableSchema
from harvester.replay.analyses import Analyses
from harvester.replay.catalog import FirstCatalog
from harvester.replay.events import LoggedQuery, Shape
from harvester.replay.fold import Outcome
from harvester.replay.pipeline import Replay
from harvester.replay.routines import Routine
from harvester.replay.tables import Table
from harvester.scripts.split import split_script, split_statements


def objects_made_by(
    ddl: str, context: Context
) -> tuple[list[tuple[TableSchema, str]], list[tuple[Routine, str]]]:
    """What is left after the statements: each table with its kind, and each routine with its text."""
    texts = split_statements(ddl, context.dialect)
    replay, _ = _replayed(texts, context, {})
    tables = replay.graph.state.tables
    known = (schema for schema in replay.catalog.known.values() if schema)
    # A package's members come with its body.
    routines = (r for r in replay.binder.routines if r.enabled and (r.is_package or not r.definition.package))
    return (
        [(schema, tables.get(schema.name, Table()).kind) for schema in known],
        [(routine, texts[int(routine.query_id)]) for routine in routines],
    )


def replay_alone(
    sql: str, context: Context, schemas: Mapping[str, TableSchema]
) -> tuple[Replay, list[Outcome]]:
    return _replayed([sql], context, schemas)


def _replayed(
    texts: list[str], context: Context, schemas: Mapping[str, TableSchema]
) -> tuple[Replay, list[Outcome]]:
    dialect = rules(context.dialect)
    replay = Replay(dialect, FirstCatalog.of(dialect, schemas), Analyses(), dialect.shards_by_date)
    shapes = (
        Shape(str(n), context, tuple(split_script(sql, context.dialect))) for n, sql in enumerate(texts)
    )
    return replay, list(
        replay.run(LoggedQuery(0, shape.shape_id, shape, origin="script") for shape in shapes)
    )


@lru_cache(maxsize=1024)
def context_of(dialect: str, database: str | None, schema: str | None) -> Context:
    """Defaults as a log or a user gives them. A name in just one letter case is taken as unquoted."""

    def stored(name: str) -> str:
        name = name.strip()
        if len(name) > 2 and name[0] == name[-1] == '"':
            return name[1:-1]
        is_plain = name.replace("$", "_").isidentifier() and (name.islower() or name.isupper())
        return rules(dialect).fold(name) if is_plain else name

    path = tuple(stored(part) for part in (schema or "").split(",") if part.strip())
    return Context(dialect, stored(database) if database else None, path)
