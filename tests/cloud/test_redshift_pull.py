"""Redshift's own client against a PostgreSQL that holds its system views."""

from datetime import timedelta

import pytest

from harvester.errors import HarvesterError, SourceError
from harvester.records import Catalog, Cursor, Locations, Notice, Statements
from harvester.sql_files import load_sql
from harvester_connectors import postgres
from harvester_connectors.files.source_types import RedshiftConnector
from harvester_connectors.redshift import connector
from harvester_connectors.redshift.catalog import DATABASES, VIEWS
from tests.cloud.test_costs import described
from tests.support.redshift import running_redshift
from tests.support.warehouses import START, pull

NOW = START + timedelta(days=30)


@pytest.fixture(scope="module")
def server():
    with running_redshift() as running:
        yield running


@pytest.fixture
def redshift(server):
    server.reset()
    return server


def ago(hours):
    return (NOW - timedelta(hours=24 + hours)).replace(tzinfo=None)


def copy_into(table):
    return f"insert into {table} (id) select id from orders"


def opened(redshift, **connection):
    return RedshiftConnector({"connection": redshift.connection | connection})


def of_kind(batches, kind):
    return [batch for batch in batches if isinstance(batch, kind)]


def ids(batches):
    found = (batch.rows["query_id"].drop_null().to_pylist() for batch in of_kind(batches, Statements))
    return [query_id for page in found for query_id in page]


def test_the_history_and_the_catalog_give_lineage_and_a_late_rollback_takes_it_back(redshift, project):
    redshift.run(
        "create table orders (id int, amount int)",
        "create view doubled as select amount * 2 as twice from orders",
        "create procedure fill(n int) language plpgsql "
        "as $$begin insert into filled (id) select id from orders where id > n; end$$",
        "create view late as select 1 as id",
        "comment on view late is 'create view old as select id from public.orders with no schema binding;'",
        database="dw",
    )
    long = "insert into totals (total)\nselect sum(amount) -- \\n\nfrom orders where".ljust(3995) + "id > 0"
    redshift.log(1, "create table copied as select * from orders", ago(5))
    redshift.log(2, long, ago(4))
    redshift.log(3, copy_into("failed"), ago(3), status="failed", error_message="no")
    redshift.log(4, copy_into("open"), ago(2))
    redshift.log(5, "/* lineage-harvester */ select 1", ago(1), user="harvester")
    redshift.log(6, "call fill(1)", ago(1))
    project.configure(prod=redshift.source()).harvest()
    kept = {
        "dw.public.orders.amount -> dw.public.doubled.twice",
        "dw.public.orders.id -> dw.public.late.id",
        "dw.public.orders.id -> dw.public.filled.id",
        "dw.public.orders.id -> dw.public.copied.id",
        "dw.public.orders.amount -> dw.public.copied.amount",
        "dw.public.orders.amount -> dw.public.totals.total",
    }
    assert project.edges() == kept | {"dw.public.orders.id -> dw.public.open.id"}
    assert project.gaps() == set()

    undone = {"user_id": 100, "transaction_id": 4, "status": "rolledback", "transaction_start_time": ago(2)}
    redshift.insert("sys_transaction_history", undone)
    project.harvest()
    assert project.edges() == kept
    assert project.sql(
        "SELECT query_id, user_name, status FROM queries WHERE user_name IS NOT NULL ORDER BY 1"
    ) == [
        ("1", "etl", "success"),
        ("2", "etl", "success"),
        ("3", "etl", "failed"),
        ("4", "etl", "rolled_back"),
        ("6", "etl", "success"),
    ]
    snapshots = project.sql("FROM snapshots")
    project.harvest()
    assert project.sql("FROM snapshots") == snapshots


def test_the_catalog_has_external_tables_and_routines(redshift):
    redshift.run(
        "create procedure load(day date, out n int) language plpgsql "
        "as $x$begin n := length('$body$'); end$x$",
        "create function twice(int) returns int language sql as 'select $1 * 2'",
        database="dw",
    )
    name = {"redshift_database_name": "dw", "schemaname": "lake", "tablename": "clicks"}
    column = name | {"columnname": "url", "external_type": "string", "columnnum": 1}
    for database in ("dev", "dw"):
        redshift.run("TRUNCATE svv_external_tables, svv_external_columns", database=database)
        redshift.insert("svv_external_tables", name | {"location": "s3://lake/clicks"}, database=database)
        redshift.insert("svv_external_columns", column, database=database)
    batches = pull(opened(redshift))
    redshift.run("TRUNCATE svv_external_tables, svv_external_columns", database="dw")
    [catalog], [locations] = of_kind(batches, Catalog), of_kind(batches, Locations)
    assert catalog.complete
    assert [(r["table"], r["kind"], r["column"] or r["definition"]) for r in catalog.rows.to_pylist()] == [
        ("clicks", "external", "url"),
        (
            "load(date)",
            "routine",
            'CREATE OR REPLACE PROCEDURE "public"."load"("day" date, OUT "n" integer) '
            "AS $body_$begin n := length('$body$'); end$body_$ LANGUAGE plpgsql",
        ),
        (
            "twice(integer)",
            "routine",
            'CREATE OR REPLACE FUNCTION "public"."twice"(integer) RETURNS integer '
            "AS $body$select $1 * 2$body$ LANGUAGE sql",
        ),
    ]
    assert locations.rows.to_pylist() == [
        {"table": "dw.lake.clicks", "location": "s3://lake/clicks", "at": None}
    ]


def test_a_day_is_read_a_page_at_a_time_and_a_running_query_holds_the_cursor(redshift, monkeypatch):
    monkeypatch.setattr(connector, "PAGE_ROWS", 2)
    redshift.log(9, copy_into("slow"), ago(40), status="running", end_time=None)
    for number in range(1, 6):
        redshift.log(number, copy_into("t").ljust(4000) + "limit 1", ago(1))
    batches = pull(opened(redshift))
    assert ids(batches) == ["1", "2", "3", "4", "5"]
    assert max(len(batch.rows) for batch in of_kind(batches, Statements)) == 2
    redshift.run("UPDATE history SET status = 'success', end_time = start_time WHERE query_id = 9")
    assert "9" in ids(pull(opened(redshift), cursor=of_kind(batches, Cursor)[-1].value))


def test_empty_views_are_no_failure(redshift):
    assert of_kind(pull(opened(redshift)), Statements | Notice) == []
    assert all(finding.ok for finding in opened(redshift).diagnose())


def test_seeing_only_its_own_queries_fails_and_names_the_grant(redshift, project):
    redshift.log(1, copy_into("t"), ago(2))
    redshift.log(2, "select 1", ago(1), user="harvester")
    redshift.run("UPDATE stand_in SET unrestricted = false")
    project.configure(prod=redshift.source())
    assert 'ALTER USER "harvester" SYSLOG ACCESS UNRESTRICTED' in project.run("doctor", expect=3).stdout
    project.harvest(expect=3)
    redshift.run("UPDATE stand_in SET unrestricted = true")
    project.harvest()
    assert project.edges() == {"dw.public.orders.id -> dw.public.t.id"}


@pytest.mark.parametrize(
    ("view", "is_needed"),
    [
        ("sys_query_history", True),
        ("sys_query_text", True),
        ("svv_redshift_databases", True),
        ("pg_class", True),
        ("pg_attribute", True),
        ("sys_transaction_history", False),
        ("svv_external_tables", False),
        ("svv_external_columns", False),
        ("svv_table_info", False),
        ("svv_datashare_objects", False),
        ("pg_proc_info", False),
    ],
)
def test_a_denied_view_is_named_with_its_grant(redshift, view, is_needed):
    redshift.log(1, copy_into("t"), ago(1))
    redshift.run(f"REVOKE SELECT ON {view} FROM PUBLIC")
    [found] = (f for f in opened(redshift).diagnose() if f"GRANT SELECT ON {view} " in f.detail + f.remedy)
    assert found.ok != is_needed
    if view.startswith("sys_query"):
        with pytest.raises(SourceError, match=view):
            pull(opened(redshift))
    else:
        batches = pull(opened(redshift))
        assert ids(batches) == ["1"]
        assert [notice.failed for notice in of_kind(batches, Notice)] == [is_needed]


@pytest.mark.parametrize("view", ["sys_query_text", "sys_transaction_history"])
def test_a_time_out_narrows_the_window_and_then_fails(redshift, view):
    redshift.log(1, copy_into("t"), ago(1))
    with redshift.timing_out(view), pytest.raises(SourceError, match=f"{view.upper()} timed out"):
        pull(opened(redshift), since=NOW - timedelta(hours=26), until=NOW - timedelta(hours=24))


@pytest.mark.parametrize("view", [DATABASES, *VIEWS])
def test_a_catalog_that_timed_out_is_not_whole_and_the_history_is_still_read(redshift, view):
    redshift.log(1, copy_into("t"), ago(1))
    with redshift.timing_out(view):
        batches = pull(opened(redshift))
    assert ids(batches) == ["1"] and not any(found.complete for found in of_kind(batches, Catalog))
    assert {f"{view} timed out" in notice.message for notice in of_kind(batches, Notice)} == {True}


@pytest.mark.parametrize("view", ["PG_USER", "SYS_QUERY_HISTORY"])
def test_a_time_out_before_the_first_window_fails_the_pull(redshift, view):
    with redshift.timing_out(view), pytest.raises(SourceError, match=f"{view} timed out"):
        pull(opened(redshift))


def test_the_server_ends_a_query_that_outlasts_the_timeout(redshift):
    with redshift.postgres.connect("dw") as other, other.transaction():
        other.execute("LOCK svv_external_tables")
        [notice] = of_kind(pull(opened(redshift, timeout=1)), Notice)
    assert "SVV_EXTERNAL_TABLES timed out" in notice.message


def test_a_refused_login_shows_no_password_and_a_dry_run_needs_none(redshift, project):
    project.configure(prod=redshift.source(user="hunter2"))
    said = project.run("doctor", expect=3).stdout
    assert "Cannot log in to Redshift" in said and "hunter2" not in said
    planned = project.harvest("--dry-run").stdout
    assert "FROM sys_query_history" in planned and "FROM pg_class" in planned


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either `connection` or `paths`"),
        ({"connection": {}, "paths": ["a"]}, "either `connection` or `paths`"),
        ({"connection": {"credentials_provider": "BrowserSamlCredentialsProvider"}}, "would open a browser"),
        ({"connection": {"port": "many"}}, "connection.port"),
    ],
)
def test_wrong_settings_are_refused_before_any_login(settings, message):
    with pytest.raises(HarvesterError, match=message):
        RedshiftConnector(settings)


def test_a_pull_has_the_label(redshift):
    redshift.log(1, "select 1", ago(1), query_label="app=x")
    assert [
        tag for batch in of_kind(pull(opened(redshift)), Statements) for tag in batch.rows["tag"].to_pylist()
    ] == ["app=x"]


def test_sizes_comments_and_shares_of_redshift_and_the_postgres_behind_it(redshift):
    redshift.run(
        "create table t as select 1 as a",
        "comment on table t is 'Sales'",
        "comment on column t.a is 'Net'",
        "insert into svv_table_info values ('t'::regclass, 3)",
        "insert into svv_datashare_objects values ('OUTBOUND', 'public.t')",
        "analyze t",
        "create publication p for table t",
        database="dw",
    )
    assert described(pull(opened(redshift))) == {("t", "Net", "Sales", 3 << 20, "shared")}
    with redshift.postgres.connect("dw") as session:
        found = session.execute(load_sql(postgres.__file__, "sql/catalog.sql"))
        [row] = [dict(zip((column.name for column in found.description), row, strict=True)) for row in found]
    keys = ("description", "table_description", "size_bytes", "table_tags")
    assert [row[key] for key in keys] == ["Net", "Sales", 8192, ["shared"]]
