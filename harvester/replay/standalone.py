"""Replaying some SQL on its own, with no log around it."""

from collections.abc import Mapping

from harvester.dialects import rules
from harvester.lineage.model import Context, TableSchema
from harvester.replay.analyses import Analyses
from harvester.replay.catalog import FirstCatalog
from harvester.replay.events import LoggedQuery, Shape
from harvester.replay.fold import Outcome
from harvester.replay.pipeline import Replay
from harvester.replay.tables import Table
from harvester.scripts.split import split_script


def tables_made_by(ddl: str, context: Context) -> list[tuple[TableSchema, str]]:
    """Each table that is left after the statements, with its kind."""
    replay, _ = replay_alone(ddl, context, {})
    tables = replay.graph.state.tables
    known = (schema for schema in replay.catalog.state.known.values() if schema)
    return [(schema, tables.get(schema.name, Table()).kind) for schema in known]


def replay_alone(
    sql: str, context: Context, schemas: Mapping[str, TableSchema]
) -> tuple[Replay, list[Outcome]]:
    dialect = rules(context.dialect)
    replay = Replay(dialect, FirstCatalog.of(dialect, schemas), Analyses(), dialect.shards_by_date)
    shape = Shape("", context, tuple(split_script(sql, context.dialect)))
    return replay, list(replay.run([LoggedQuery(0, "", shape, origin="script")]))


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
