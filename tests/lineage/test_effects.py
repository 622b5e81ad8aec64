"""What statements do apart from their edges: what they make, end, rename and read."""

import logging

import pytest

from harvester.dialects import canonical_dialect
from harvester.errors import HarvesterError
from harvester.lineage.model import (
    AlterColumn,
    CloneContainer,
    Column,
    Context,
    Create,
    Define,
    Drop,
    Edge,
    Gap,
    Read,
    Rename,
    TableSchema,
    Undrop,
    Use,
    Write,
)
from harvester.lineage.names import location
from harvester.lineage.resolve import resolve


class Catalog:
    def find(self, name):
        known = name.lower() in ("d.s.t", "d.s.u")
        return TableSchema(name.lower(), (Column("a"), Column("b"))) if known else None


def effects(sql, dialect="postgres", **context):
    return resolve(sql, Context(dialect, "d", ("s",), **context), Catalog())


def only(kind, sql, dialect="postgres", **context):
    (found,) = (effect for effect in effects(sql, dialect, **context) if isinstance(effect, kind))
    return found


@pytest.mark.parametrize(
    ("dialect", "sql", "replaces"),
    [
        ("postgres", "TRUNCATE t", True),
        ("postgres", "DELETE FROM t", True),
        ("bigquery", "DELETE t WHERE TRUE", True),
        ("bigquery", "DELETE t WHERE 1 = 1", True),
        ("bigquery", "DELETE t WHERE 00 = 00", False),
        ("postgres", "DELETE FROM t WHERE a > 1", False),
        ("postgres", "DELETE FROM t USING u", False),
        ("mysql", "DELETE FROM t LIMIT 5", False),
        ("snowflake", "INSERT OVERWRITE INTO t SELECT * FROM u", True),
        ("spark", "INSERT OVERWRITE TABLE t SELECT * FROM u", True),
        ("spark", "INSERT OVERWRITE TABLE t PARTITION (b) SELECT * FROM u", False),
        ("spark", "TRUNCATE TABLE t PARTITION (b = 1)", False),
        ("bigquery", "LOAD DATA OVERWRITE t FROM FILES (uris = [])", True),
        ("bigquery", "LOAD DATA OVERWRITE `t$20260101` FROM FILES (uris = [])", False),
    ],
)
def test_what_replaces_a_tables_contents(dialect, sql, replaces):
    write = only(Write, sql, dialect)
    assert (write.table, write.replaces, write.gaps) == ("d.s.t", replaces, frozenset())


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        (
            "postgres",
            "DROP TABLE IF EXISTS t, x.y CASCADE",
            [Drop("d.s.t", cascade=True), Drop("d.x.y", cascade=True)],
        ),
        ("snowflake", "DROP SCHEMA x", [Drop("d.X", container=True)]),
        ("snowflake", "UNDROP TABLE t", [Undrop("d.s.t")]),
        ("snowflake", "CREATE DATABASE e CLONE f", [CloneContainer("E", "F"), Use("E", ("PUBLIC",))]),
        ("snowflake", "ALTER SCHEMA x SWAP WITH y", [Rename("d.X", "d.Y", container=True, swap=True)]),
        ("snowflake", "ALTER TABLE x.y RENAME TO z", [Rename("d.X.Y", "d.s.Z")]),
        ("postgres", "ALTER TABLE x.y RENAME TO z", [Rename("d.x.y", "d.x.z")]),
        ("postgres", "ALTER TABLE t SET SCHEMA x", [Rename("d.s.t", "d.x.t")]),
        ("postgres", "ALTER TABLE e.s.t SET SCHEMA x", [Rename("e.s.t", "e.x.t")]),
        ("postgres", "ALTER TABLE t RENAME a TO c", [AlterColumn("d.s.t", "rename", "a", "c")]),
        (
            "postgres",
            "ALTER TABLE t ALTER a TYPE text USING a::text",
            [AlterColumn("d.s.t", "retype", "a", "text")],
        ),
        ("postgres", "ALTER TABLE t ADD CONSTRAINT k UNIQUE (a), ALTER a SET NOT NULL", []),
        ("postgres", "ALTER TABLE t RENAME CONSTRAINT k TO l", []),
        ("snowflake", "ALTER TABLE t ADD ROW ACCESS POLICY p ON (a)", []),
        ("snowflake", "ALTER TABLE t ADD SEARCH OPTIMIZATION ON EQUALITY(a), EQUALITY(b)", []),
        ("mysql", "ALTER TABLE t CHANGE a c int", [AlterColumn("d.s.t", "rename", "a", "c")]),
        ("mysql", "ALTER TABLE t ADD c int AFTER a", [AlterColumn("d.s.t", "add", "c", "int", "a")]),
        ("spark", "ALTER TABLE t ALTER COLUMN b FIRST", [AlterColumn("d.s.t", "retype", "b", None, "")]),
        ("snowflake", "USE SCHEMA e.x", [Use("E", ("X",))]),
        ("snowflake", "USE WAREHOUSE w", []),
        ("postgres", "SET search_path = x, public", [Use(search_path=("x", "public"))]),
        ("postgres", "SET work_mem = '1GB'", []),
        (
            "postgres",
            "CREATE FUNCTION f() RETURNS TABLE (a int) AS $$ DELETE FROM t $$ LANGUAGE sql",
            [Define("d.s.f", 0)],
        ),
        ("bigquery", "CREATE TABLE FUNCTION f(x INT64) AS SELECT a FROM t", [Define("d.s.f", 0)]),
    ],
)
def test_definitions(dialect, sql, expected):
    assert list(effects(sql, dialect)) == expected


def test_a_tables_columns_leave_out_its_constraints():
    made = only(
        Create, "CREATE TABLE n (id int NOT NULL, key numeric(9, 2) DEFAULT 0, PRIMARY KEY (id), LIKE t)"
    )
    assert made.columns == (Column("id", "int"), Column("key", "numeric(9, 2)"), Column("a"), Column("b"))


@pytest.mark.parametrize(("interval", "expires"), [("12 hour", True), ("1 day", True), ("2 day", False)])
def test_a_table_that_expires_within_a_day(interval, expires):
    options = f"OPTIONS (expiration_timestamp = TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL {interval}))"
    assert only(Create, f"CREATE TABLE n {options} AS SELECT a FROM t", "bigquery").expires is expires


def test_constants_and_inputs():
    assert only(Write, "INSERT INTO t SELECT now(), $1").edges == {
        Edge(None, None, "a", "constant"),
        Edge(None, None, "b", "input"),
    }
    assert {edge.kind for edge in only(Write, "INSERT INTO t VALUES (1, now())").edges} == {"input"}


def test_only_an_unconditional_update_overwrites():
    assert only(Write, "UPDATE t SET a = b").overwrites == ("a",)
    assert only(Write, "UPDATE t SET a[1] = b").overwrites == ()
    assert only(Write, "UPDATE t SET a = b WHERE b > 0").overwrites == ()


def test_a_read_names_the_columns_that_shape_its_result():
    read = only(Read, "SELECT count(*) FROM (SELECT * FROM t) x, u WHERE x.b > 0")
    assert read == Read(frozenset({("d.s.t", "b"), ("d.s.u", None)}))


def test_a_views_definition_reads_nothing():
    assert [type(effect) for effect in effects("CREATE VIEW v AS SELECT a FROM t")] == [Create, Write]


def test_reading_the_system_catalog_is_no_gap():
    assert not only(Read, "SELECT proname FROM pg_proc JOIN pg_namespace n ON pronamespace = n.oid").gaps


def test_a_destination_is_written_by_name():
    write = only(Write, "SELECT a AS b FROM t", "bigquery", destination="d.s.u")
    assert write == Write("d.s.u", frozenset({Edge("d.s.t", "a", "b", "direct", "identity")}))


def test_untrusted_text_gives_only_the_hinted_tables():
    write = only(Write, "INSERT INTO u SELECT a, b FROM t", problem="text_cut_off", hints=("d.s.t",))
    assert write.edges == {Edge("d.s.t", None, None, "direct")}
    assert write.gaps == {Gap("text_cut_off", sources=("d.s.t",))}


def test_a_masked_name_is_a_gap():
    write = only(Write, "INSERT INTO u SELECT * FROM IDENTIFIER('?')", "snowflake")
    assert [gap.reason for gap in write.gaps] == ["dynamic_sql"]


def test_a_failure_tells_no_literal(caplog):
    with caplog.at_level(logging.DEBUG):
        found = effects("INSERT INTO u SELECT 'hunter2' FROM t WHERE WHERE")
    assert found[0].gaps
    assert "hunter2" not in f"{found}{caplog.text}"


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("S3://key:secret@bucket/in/?token=1", "s3://bucket/in/"),
        ("gs://logs-2026/dt=2026-01-02/part_20260102T030405.csv", "gs://logs-2026/dt=*/part_*.csv"),
        ("s3://b/3f2504e0-4f89-11d3-9a0c-0305e82c3301/v2/x", "s3://b/*/v2/x"),
        ("abfss://box@account.dfs.core.windows.net/x", "abfss://box@account.dfs.core.windows.net/x"),
    ],
)
def test_locations(url, name):
    assert location(url) == name


def test_dialect_names():
    assert [canonical_dialect(name) for name in ("PostgreSQL", "SQL Server", "sqlite")] == [
        "postgres",
        "tsql",
        "sqlite",
    ]
    with pytest.raises(HarvesterError, match="snowflake"):
        canonical_dialect("snowflak")
