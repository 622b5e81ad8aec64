"""PostgreSQL as the judge: the columns that it says a view depends on are the sources of our edges."""

from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from harvester import analyze
from harvester.masking.mask import mask
from tests.support.postgres import running_postgres
from tests.support.programs import require

TABLES = {
    "orders": {"id": "int", "customer": "int", "amount": "numeric", "placed": "date", "tags": "text[]"},
    "customers": {"id": "int", "name": "text", "boss": "int", "doc": "jsonb"},
    "refunds": {"id": "int", "amount": "numeric", "reason": "text"},
}
ANY_RELEASE, NEWER = (
    [line for line in text.splitlines() if not line.startswith("--")][skip:]
    for skip, text in enumerate((Path(__file__).parent / "views.sql").read_text().split("-- From release"))
)
DEPENDENCIES = """
SELECT refobjid::regclass::text, attname
FROM pg_depend
JOIN pg_rewrite ON pg_rewrite.oid = objid
JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
WHERE ev_class = 'v'::regclass AND refobjid <> ev_class
"""


@pytest.fixture(scope="module")
def sessions():
    """With the system's PostgreSQL, and with release 18."""
    newest = Path("/opt/postgresql18/bin")
    with ExitStack() as stack:

        @cache
        def session_with(release):
            programs = Path(require(str(newest / "initdb"))).parent if release == "18" else None
            session = stack.enter_context(stack.enter_context(running_postgres(programs)).connect())
            for table, columns in TABLES.items():
                session.execute(f"create table {table} ({', '.join(map(' '.join, columns.items()))})")
            return session

        yield session_with


@pytest.mark.parametrize(
    ("release", "query"),
    [*(("system", query) for query in ANY_RELEASE), *(("18", query) for query in ANY_RELEASE + NEWER)],
)
def test_a_view_has_an_edge_from_each_column_that_it_depends_on(sessions, release, query):
    """Both as a person writes it, and as the server prints it for a catalog or a dump."""
    session = sessions(release)
    with session.transaction(force_rollback=True):
        session.execute(f"create view v as {query}")
        expected = set(session.execute(DEPENDENCIES))
        columns = {column.name for column in session.execute("select * from v").description}
        printed = session.execute("select pg_get_viewdef('v'), pg_get_viewdef('v', true)").fetchone()
    for text in (query, *printed):
        lineage = analyze(mask(f"create view v as {text}", "postgres"), "postgres", tables=TABLES)
        assert not lineage.gaps, text
        sources = {(edge.source_table, edge.source_column) for edge in lineage.edges if edge.source_column}
        assert sources == expected, text
        assert {edge.target_column for edge in lineage.edges if edge.target_column} <= columns, text
