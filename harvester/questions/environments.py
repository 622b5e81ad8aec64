"""Which tables are a developer's or CI's copies of production's. lake/views/dbt.sql has the rule."""

from harvester.lake.reader import Reader
from harvester.questions.records import TableKey


def development_copies(reader: Reader) -> dict[TableKey, str]:
    """Each with the production table that it is a copy of."""
    rows = reader.db.execute("SELECT system, table_name, copy_of FROM internal.development_copies").fetchall()
    return {(system, table): original for system, table, original in rows}


def development_tables(reader: Reader) -> set[TableKey]:
    """The copies, and what only their builders have built so far."""
    return set(reader.db.execute("FROM internal.development_tables").fetchall())


def built_by_dbt(reader: Reader) -> set[TableKey]:
    return set(reader.db.execute("SELECT system, table_name FROM internal.dbt_builds").fetchall())
