"""`lake.sql`, which gives the views to stock DuckDB."""

import re

from harvester.lake.manifest import FORMAT
from harvester.lake.store import Store
from harvester.lake.tables import tables
from harvester.lake.views import definitions
from harvester.sql_files import literal, load_sql

LAKE_SQL = "lake.sql"


def renew_lake_sql(store: Store) -> None:
    """It names no snapshot, so only another release changes it."""
    if store.read(LAKE_SQL) != (script := _script()):
        store.write(LAKE_SQL, script)


def _script() -> bytes:
    views = definitions()
    stored = (
        f"SET VARIABLE lake_{name} = store.files_of('{name}', {literal(table.select())});\n"
        f"CREATE VIEW store.{name} AS FROM query(getvariable('lake_{name}'));\n"
        for name, table in tables().items()
        if f"store.{name}" in views
    )
    script = "\n".join([load_sql(__file__, "stock.sql").replace("$format", str(FORMAT)), *stored, views])
    # So that reading it again moves a session on to the newest snapshot.
    script = re.sub(r"^CREATE (VIEW|MACRO) ", r"CREATE OR REPLACE \1 ", script, flags=re.MULTILINE)
    return script.replace("CREATE SCHEMA ", "CREATE SCHEMA IF NOT EXISTS ").encode()
