"""A real server and a real workload, through the whole harvest."""

import json
import re
import socket
from datetime import UTC, datetime, timedelta
from itertools import count

import psycopg
import pytest

from harvester.records import Tallies
from harvester_connectors.postgres import PostgresConnector
from tests.files.pulling import pull, save
from tests.support.cli import cli, sql
from tests.support.postgres import running_postgres

SETUP = [
    "create schema raw",
    "create schema mart",
    "create table raw.orders (id int, amount numeric(10, 2), note text)",
    "insert into raw.orders values (1, 10, 's3cret'), (1, 20, null)",
    *(f"create table mart.{name} (id int)" for name in ("kept", "undone", "aborted", "abandoned", "killed")),
    *(
        f"create table mart.{name} (id int)"
        for name in ("failed", "saved", "unsaved", "prepared", "bound", "whole", "early")
    ),
    "create table mart.deferred (id int unique deferrable initially deferred)",
]


def _fill(table, value="id"):
    return f"insert into mart.{table} select {value} from raw.orders"


SESSIONS = [
    [
        'create table mart.revenue as\n\tselect id, -- "a", b\n sum(amount) as "Total"\n'
        "from raw.orders group by 1"
    ],
    ["create table plain as select id from raw.orders"],
    ["begin", _fill("kept"), "commit", "selec"],
    ["begin", _fill("undone"), "create table mart.never as select id from raw.orders", "rollback"],
    ["begin", _fill("aborted"), "selec", "commit"],
    ["begin", _fill("abandoned")],
    ["begin", _fill("killed"), "select pg_terminate_backend(pg_backend_pid())"],
    [_fill("failed", "id / 0")],
    ["begin", _fill("saved"), "savepoint s", _fill("unsaved"), "select 1 / 0", "rollback to s", "commit"],
    ["begin", _fill("deferred"), "commit"],
    [_fill("whole") + "; select 1 / 0"],
    [f"begin; {_fill('early')}; commit; {_fill('whole')}; select nope"],
    [f"prepare p(int) as {_fill('prepared')} where id = $1", "execute p(1)"],
    [
        "set search_path = mart, raw",
        "create temp table scratch as select amount from orders",
        "create table staged as select amount from scratch",
    ],
    ['create view mart.top as select "Total" as best from mart.revenue'],
]
EDGES = {
    "raw.orders.id > mart.revenue.id",
    "raw.orders.amount > mart.revenue.Total",
    "raw.orders.id > public.plain.id",
    "raw.orders.id > mart.kept.id",
    "raw.orders.id > mart.saved.id",
    "raw.orders.id > mart.early.id",
    "raw.orders.id > mart.prepared.id",
    "raw.orders.id > mart.bound.id",
    "raw.orders.amount > mart.staged.amount",
    "mart.revenue.Total > mart.top.best",
}
_numbers = count()


@pytest.fixture(scope="module")
def server():
    with running_postgres() as running:
        assert not running.run("create role etl login", "create role reader login")
        yield running


class Shop:
    """A database of its own on the shared server, and a lake for it."""

    def __init__(self, server, folder, *settings):
        self.server, self.folder, self.lake = server, folder, folder / "lake"
        self.name = f"shop{next(_numbers)}"
        changes = (f"alter database {self.name} set {setting}" for setting in settings)
        assert not server.run(f"create database {self.name} owner etl", *changes)
        server.flush_logs()
        self._starts = {layout: path.stat().st_size for layout, path in server.logs.items()}
        assert not self.run(*SETUP)

    def run(self, *statements, user="etl"):
        return self.server.run(*statements, database=self.name, user=user)

    def work(self):
        for statements in SESSIONS:
            self.run(*statements)
        with self.server.connect(self.name, "etl") as session:
            session.execute(_fill("bound") + " where note = %s", ["s3cret"])
            with pytest.raises(psycopg.DataError):
                session.execute(_fill("bound") + " where id = %s", ["s3cret"])
        return self

    def log(self, layout):
        """The server's log since this database was made."""
        self.server.flush_logs()
        return save(
            self.folder / f"log-{layout}", self.server.logs[layout].read_bytes()[self._starts[layout] :]
        )

    def settings(self, **more):
        return {"dsn": self.server.dsn(self.name, "reader"), "include": {"databases": [self.name]}, **more}

    def cli(self, *arguments, expect=0, **settings):
        source = {"type": "postgres", **self.settings(**settings)}
        config = {"lake": str(self.lake), "sources": {"app": {k: v for k, v in source.items() if v}}}
        path = save(self.folder / "harvester.yaml", json.dumps(config, default=str))
        return cli(*arguments, "--config", path, expect=expect)

    def edges(self, lake=None):
        query = (
            "SELECT source_table || '.' || source_column || ' > ' || target_table || '.' || target_column "
            "FROM column_edges WHERE kind = 'direct'"
        )
        return {edge.replace(f"{self.name}.", "") for (edge,) in sql(lake or self.lake, query) if edge}

    def gaps(self):
        return {reason for (reason,) in sql(self.lake, "SELECT reason FROM gaps")}


@pytest.fixture
def shop(server, tmp_path):
    return Shop(server, tmp_path)


@pytest.fixture(scope="module", params=["statements", "durations", "both"])
def worked(request, server, tmp_path_factory):
    settings = {
        "statements": [],
        "durations": ["log_statement = 'none'", "log_min_duration_statement = 0"],
        "both": ["log_min_duration_statement = 0", "log_error_verbosity = verbose"],
    }
    shop = Shop(server, tmp_path_factory.mktemp("worked"), *settings[request.param]).work()
    server.flush_logs()
    shop.logs = {layout: shop.log(layout) for layout in server.logs}
    return shop


@pytest.mark.parametrize("layout", ["stderr", "csvlog", "jsonlog"])
def test_a_log_alone_gives_the_edges_of_what_committed(worked, tmp_path, layout):
    cli("harvest", worked.logs[layout], "--lake", tmp_path)
    assert worked.edges(tmp_path) == EDGES
    failed = sql(
        tmp_path, "SELECT user_name FROM queries WHERE status = 'failed' AND text ILIKE '%mart.failed%'"
    )
    assert failed == [("etl",)]
    assert not sql(tmp_path, "SELECT text FROM queries WHERE text LIKE '%s3cret%'")


def test_the_three_layouts_give_the_same_statements(worked):
    def facts(path):
        rows = pull(PostgresConnector({"paths": [path], "include": {"users": "etl"}})).rows
        return {row["query_id"]: (row["text"], row.get("status"), row.get("error", "")[:20]) for row in rows}

    assert facts(worked.logs["stderr"]) == facts(worked.logs["csvlog"]) == facts(worked.logs["jsonlog"])


@pytest.mark.parametrize("layout", ["stderr", "csvlog", "jsonlog"])
def test_two_pulls_equal_one_when_an_error_and_a_commit_come_late(shop, layout):
    with shop.server.connect(shop.name, "etl") as session:
        session.execute("begin")
        session.execute(_fill("kept"))
        shop.run(_fill("failed", "id / 0"))
        session.execute("commit")
    path = shop.log(layout)
    whole = path.read_bytes()
    cli("harvest", path, "--lake", shop.folder / "once")
    for end in (whole.rindex(b"\n", 0, whole.index(b"division by zero")) + 1, len(whole)):
        shop.cli("harvest", paths=[save(path, whole[:end])], dsn=None)
    assert shop.edges() == {"raw.orders.id > mart.kept.id"}
    for query in (
        "SELECT query_id, status, text FROM queries WHERE user_name = 'etl' ORDER BY ALL",
        "SELECT source_column, target_table, kind, valid_from, valid_to FROM edge_history ORDER BY ALL",
    ):
        assert sql(shop.lake, query) == sql(shop.folder / "once", query)


@pytest.mark.parametrize("layout", ["csvlog", "jsonlog"])
@pytest.mark.parametrize("failing", ["select 1 / %s", "select nope, %s"])
def test_an_error_undoes_its_pipeline_and_nothing_before_it(shop, layout, failing):
    with shop.server.connect(shop.name, "etl") as session:
        session.execute(_fill("kept") + " where id > %s", [0])
        with pytest.raises(psycopg.Error), session.pipeline():
            session.execute(_fill("undone") + " where id > %s", [0])
            session.execute(failing, [0])
        assert not session.execute("table mart.undone").fetchall()
    shop.cli("harvest", paths=[shop.log(layout)], dsn=None)
    assert shop.edges() == {"raw.orders.id > mart.kept.id"}


@pytest.mark.parametrize("layout", ["csvlog", "jsonlog"])
def test_an_error_undoes_its_query_that_another_command_harvested(shop, layout):
    shop.run(_fill("kept"), _fill("failed", "id / 0"))
    whole = shop.log(layout).read_bytes()
    cut = whole.rindex(b"\n", 0, whole.index(b"division by zero")) + 1
    for name, piece in (("first", whole[:cut]), ("second", whole[cut:])):
        cli("harvest", save(shop.folder / name, piece), "--lake", shop.lake)
    assert shop.edges() == {"raw.orders.id > mart.kept.id"}


def test_the_transactions_id_shows_how_much_of_a_failed_message_committed(shop):
    shop.run(
        "begin", _fill("kept"), f"commit; {_fill('saved')}; commit; {_fill('deferred')}; commit; select 1"
    )
    shop.cli("harvest", paths=[shop.log("csvlog")], dsn=None)
    assert shop.edges() == {"raw.orders.id > mart.kept.id", "raw.orders.id > mart.saved.id"}
    assert not shop.gaps()


@pytest.mark.parametrize("schema", ["etl", "authorization etl"])
def test_a_users_own_schema_is_searched_from_when_it_is_made_until_it_is_dropped(shop, schema):
    made = "create table {} as select id from raw.orders".format
    assert not shop.run(f"create schema {schema}", "drop schema etl", made("before"))
    assert not shop.run(f"create schema {schema}", made("after"), "table public.before", "table etl.after")
    shop.cli("harvest", paths=[shop.log("stderr")], dsn=None)
    assert shop.edges() == {"raw.orders.id > public.before.id", "raw.orders.id > etl.after.id"}


def test_a_search_path_lasts_as_long_as_the_server_keeps_it(shop):
    steps = [
        ["set search_path = mart"],
        ["begin", "set local search_path = raw"],
        ["commit"],
        ["set local search_path = raw"],
        ["begin", "set search_path = raw", "select amount from orders", "rollback"],
        ["reset search_path"],
        ["select pg_catalog.set_config('search_path', 'raw, mart', false)"],
        ["begin", "select set_config('search_path', 'mart', true)"],
        ["commit"],
        ["discard all"],
        ["set search_path = raw", "set search_path to default"],
    ]
    made = "create table made{} as select id from raw.orders".format
    assert not shop.run(*(s for n, step in enumerate(steps) for s in [*step, made(n)]))
    shop.cli("harvest", paths=[shop.log("csvlog")], dsn=None)
    with shop.server.connect(shop.name) as session:
        real = session.execute(
            "select schemaname || '.' || tablename from pg_tables where tablename ~ '^made'"
        )
        assert shop.edges() == {f"raw.orders.id > {table}.id" for (table,) in real}
    read = sql(shop.lake, "SELECT table_name FROM column_reads WHERE column_name = 'amount'")
    assert read == [(f"{shop.name}.raw.orders",)]


@pytest.mark.parametrize("layout", ["stderr", "csvlog", "jsonlog"])
def test_a_search_path_is_followed_through_bind_parameters(shop, layout):
    with shop.server.connect(shop.name, "etl") as session:
        session.execute("select set_config('search_path', %s, false)", ["mart, raw"])
        session.execute("insert into kept select id from orders")
        session.execute("begin")
        both = "select set_config(%s, %s, true), set_config(%s, %s, %s)"
        session.execute(both, ["app.user", "s3cret", "search_path", "raw", True])
        session.execute("create table inside as select id from orders")
        session.execute("commit")
        session.execute("create table after as select id from orders")
    path = shop.log(layout)
    shop.cli("harvest", paths=[path], dsn=None)
    assert shop.edges() == {f"raw.orders.id > {t}.id" for t in ("mart.kept", "raw.inside", "mart.after")}
    assert not shop.gaps()
    rows = pull(PostgresConnector({"paths": [path]})).rows
    assert not [row for row in rows if "set_config" in row["text"] and "s3cret" in row["text"]]


def test_catalog_views_and_role_settings_need_no_grant(shop):
    shop.run(
        "set log_statement = 'none'",
        "set search_path = raw",
        'create materialized view mart."Old One" as select amount * 2 as twice from orders',
        "create table mart.parts (id int) partition by list (id)",
        "create table mart.part1 partition of mart.parts default",
        "alter table raw.orders drop column note",
        f"alter role etl in database {shop.name} set search_path = mart, raw",
        user="postgres",
    )
    shop.run("insert into kept select id from orders")
    shop.cli("harvest", paths=[shop.log("jsonlog")])
    assert shop.edges() == {"raw.orders.amount > mart.Old One.twice", "raw.orders.id > mart.kept.id"}
    columns = (
        "SELECT column_name, data_type, owner FROM catalog_columns WHERE table_name LIKE '%{}' ORDER BY 1"
    )
    assert sql(shop.lake, columns.format("orders")) == [
        ("amount", "numeric(10,2)", "etl"),
        ("id", "integer", "etl"),
    ]
    assert not sql(shop.lake, columns.format("part1"))
    before = sql(shop.lake, "SELECT count(*) FROM queries")
    shop.cli("harvest", paths=[shop.log("jsonlog")])  # all that is new is the first harvest's own queries
    assert sql(shop.lake, "SELECT count(*) FROM queries") == before


def test_the_catalog_makes_a_partition_or_a_plain_child_one_with_its_parent(shop):
    assert not shop.run(
        "set log_statement = 'none'",
        "create table mart.parts (id int, amount numeric) partition by list (id)",
        'create table mart."Part 1" (amount numeric, id int)',
        'alter table mart.parts attach partition mart."Part 1" default',
        "create table mart.child () inherits (mart.kept)",
        "create table mart.wider (more numeric) inherits (mart.saved)",
        user="postgres",
    )
    fills = [_fill('"Part 1"', "amount, id"), _fill("child"), _fill("wider", "id, amount")]
    assert not shop.run(*fills, user="postgres")
    shop.cli("harvest", paths=[shop.log("jsonlog")])
    assert shop.edges() == {
        "raw.orders.id > mart.parts.id",
        "raw.orders.amount > mart.parts.amount",
        "raw.orders.id > mart.kept.id",
        "raw.orders.id > mart.wider.id",
        "raw.orders.amount > mart.wider.more",
        "mart.wider.id > mart.saved.id",
    }


def test_the_catalog_has_the_routines_that_can_run_and_are_the_users_own(shop):
    each_row = "after insert on {} for each row execute function mart.noop()".format
    assert not shop.run(
        "create extension pg_stat_statements",
        "create type mart.span as range (subtype = int)",
        "create function mart.noop() returns trigger language plpgsql as 'begin return new; end'",
        "create function mart.twice(a int) returns int return a * 2",
        "create procedure mart.twice(a text, out b text) language sql as 'select a'",
        "create aggregate mart.total(int) (sfunc = int4pl, stype = int)",
        "create table mart.parts (id int) partition by list (id)",
        "create table mart.part1 partition of mart.parts default",
        f"create trigger kept {each_row('mart.parts')}",
        f"create trigger off {each_row('mart.kept')}",
        "alter table mart.kept disable trigger off",
        "create rule copy as on insert to mart.kept do also insert into mart.saved values (new.id)",
        "create view mart.v as select id from raw.orders",
        user="postgres",
    )
    rows = pull(PostgresConnector(shop.settings(paths=[shop.log("stderr")]))).columns
    assert {
        row["table"]: row["definition"].split("(")[0][:42] for row in rows if row["kind"] == "routine"
    } == {
        "noop()": "CREATE OR REPLACE FUNCTION mart.noop",
        "twice(integer)": "CREATE OR REPLACE FUNCTION mart.twice",
        "twice(text)": "CREATE OR REPLACE PROCEDURE mart.twice",
        "kept on parts()": "CREATE TRIGGER kept AFTER INSERT ON mart.p",
        "copy on kept()": "CREATE RULE copy AS\n    ON INSERT TO mart.",
    }


@pytest.mark.parametrize(
    ("revoke", "grant"),
    [
        ("revoke connect on database {0} from public", "GRANT CONNECT ON DATABASE {0} TO reader;"),
        ("revoke select on pg_attribute from public", "GRANT SELECT ON pg_attribute TO reader;"),
        ("revoke select on pg_proc from public", "GRANT SELECT ON pg_proc TO reader;"),
    ],
)
def test_a_denied_catalog_keeps_its_columns_and_history_commits(shop, revoke, grant):
    source = {"dsn": shop.server.dsn(user="reader"), "paths": [shop.log("csvlog")]}
    shop.cli("harvest", **source)
    columns = sql(shop.lake, "SELECT count(*) FROM catalog_columns")
    shop.run(_fill("kept"))
    shop.run(revoke.format(shop.name), user="postgres")
    shop.log("csvlog")
    shop.cli("harvest", expect=3, **source)
    assert shop.edges() == {"raw.orders.id > mart.kept.id"}
    assert "catalog_unreadable" in shop.gaps()
    assert sql(shop.lake, "SELECT count(*) FROM catalog_columns") == columns
    [finding] = [found for found in PostgresConnector(shop.settings(**source)).diagnose() if not found.ok]
    assert finding.remedy.startswith(grant.format(shop.name))


def _changes(shop, *statements, **settings):
    """The tables that the server counts as changed by these, between two pulls."""
    source = PostgresConnector(shop.settings(paths=[shop.server.logs["jsonlog"]], **settings))
    shop.run("select pg_stat_force_next_flush()")
    cursor = pull(source).cursor
    shop.run(*statements, "select pg_stat_force_next_flush()", user="postgres")
    first = pull(source, cursor)
    shop.server.flush_logs()
    tallies = first.of(Tallies) + pull(source, first.cursor).of(Tallies)
    return {name.partition(".")[2] for batch in tallies for name in batch.rows["table"].to_pylist()}


def test_the_servers_counts_show_the_writes_that_committed(shop):
    assert not shop.run(
        "create table mart.parts (id int) partition by list (id)",
        "create table mart.part1 partition of mart.parts default",
        "create table mart.keys (id int primary key)",
        "create table mart.dependent (id int references mart.keys on delete cascade)",
        "insert into mart.keys values (1); insert into mart.dependent values (1)",
        "select pg_stat_force_next_flush()",
    )
    work = [_fill("kept"), _fill("parts"), "delete from mart.keys", "begin", _fill("undone"), "rollback"]
    assert _changes(shop, *work, "analyze raw.orders") == {"mart.kept", "mart.parts", "mart.keys"}
    assert not _changes(shop, _fill("kept"), exclude={"users": ["postgres"]})
    shop.run(f"alter role etl in database {shop.name} set log_statement = 'ddl'", user="postgres")
    assert not _changes(shop, _fill("kept"))


def test_the_catalog_counts_a_partitioned_tables_rows_and_an_emptied_tables(shop):
    def counts(*statements):
        assert not shop.run(*statements, "select pg_stat_force_next_flush()", "select 1")
        columns = pull(PostgresConnector(shop.settings())).columns
        return [next(c.get("row_count") for c in columns if c["table"] == name) for name in ("parts", "kept")]

    assert counts(
        "create table mart.parts (id int) partition by range (id)",
        "create table mart.low partition of mart.parts for values from (0) to (300)",
        "create table mart.high partition of mart.parts default",
        *(f"insert into mart.{name} select generate_series(1, 500)" for name in ("parts", "kept")),
        "select pg_stat_force_next_flush()",
        "analyze mart.kept",
    ) == [500, 500]
    assert counts("insert into mart.high select generate_series(501, 520)", "truncate mart.kept") == [520, 0]


def test_a_write_that_a_session_kept_out_of_the_log_is_a_gap(shop):
    def harvest():
        """With a statement on either side, for a gap is only found well within a log."""
        lines = shop.log("jsonlog").read_text()
        first, last = (
            json.dumps(
                {"timestamp": str(now + hours), "error_severity": "LOG", "message": "statement: select 1"}
            )
            for hours in (timedelta(hours=-2), timedelta(hours=2))
        )
        shop.cli("harvest", paths=[save(shop.folder / "padded", f"{first}\n{lines}{last}\n")])

    now, flush = datetime.now(UTC), "select pg_stat_force_next_flush()"
    quiet = "set log_statement = 'none'"
    shop.run(quiet, "create table mart.hidden as select id from raw.orders", flush, user="postgres")
    harvest()
    shop.run(_fill("kept"), quiet, _fill("hidden"), flush, user="postgres")
    harvest()
    gaps = sql(shop.lake, "SELECT table_name FROM gaps WHERE reason = 'unlogged_write'")
    assert gaps == [(f"{shop.name}.mart.hidden",)]


def test_a_generated_column_that_the_log_and_the_catalog_both_show(shop):
    shop.run("create table mart.g (id int, twice int generated always as (id * 2) stored)", _fill("g"))
    for _ in range(2):
        shop.cli("harvest", paths=[shop.log("stderr")])
        assert shop.edges() == {"raw.orders.id > mart.g.id", "mart.g.id > mart.g.twice"}
    assert sql(shop.lake, "SELECT count(*) FROM catalog_columns WHERE table_name LIKE '%.g'") == [(2,)]
    assert not sql(shop.lake, "FROM store.changes WHERE change LIKE 'column%'")


def test_a_locked_table_costs_a_bounded_wait(shop):
    shop.run("create view mart.v as select id from raw.orders")
    with shop.server.connect(shop.name, "etl") as session:
        session.execute("begin; lock table raw.orders")
        pulled = pull(PostgresConnector(shop.settings(paths=[shop.log("stderr")], timeout=0.3)))
    assert [(notice.failed, "timeout" in notice.message) for notice in pulled.notices] == [(True, True)]
    assert pulled.rows


def test_a_server_that_is_down_keeps_its_edges_and_its_password(shop):
    shop.run(_fill("kept"))
    shop.cli("harvest", paths=[shop.log("stderr")])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dsn = f"postgresql://reader:hunter2@127.0.0.1:{closed.getsockname()[1]}/x"
        said = [shop.cli("harvest", expect=3, dsn=dsn), shop.cli("doctor", expect=None, dsn=dsn)]
    said.append(shop.cli("harvest", expect=None, dsn="host=127.0.0.1 password=my hunter2"))
    assert ["cannot be reached" in result.stdout + result.stderr for result in said] == [True, True, False]
    assert "hunter2" not in repr(said)
    assert shop.edges() == {"raw.orders.id > mart.kept.id"}


def test_a_missing_log_is_a_failure_and_not_an_empty_success(shop):
    result = shop.cli("harvest", expect=3, paths=[shop.folder / "*.json"])
    assert "No file matches" in result.stdout + result.stderr
    assert sql(shop.lake, "SELECT count(*) > 0 FROM catalog_columns") == [(True,)]


def test_include_and_exclude(shop):
    shop.run(_fill("kept"), "create table public.copy as select id from raw.orders")
    shop.run(_fill("saved"), user="postgres")
    shop.cli("harvest", paths=[shop.log("stderr")], exclude={"schemas": ["pub*"], "users": ["postgres"]})
    assert shop.edges() == {"raw.orders.id > mart.kept.id"}
    assert not sql(shop.lake, "SELECT 1 FROM catalog_columns WHERE table_name LIKE '%public%'")


def test_pg_stat_statements_only_adds(shop):
    assert "CREATE EXTENSION" in repr(shop.cli("harvest", expect=3))
    shop.run("create extension pg_stat_statements", user="postgres")
    shop.run("truncate mart.kept", "truncate mart.kept", _fill("kept") + " where note = 's3cret'")
    shop.run("create temp table scratch as select id from raw.orders", "insert into mart.saved table scratch")
    assert "GRANT pg_read_all_stats TO reader;" in re.sub(r"\s+", " ", repr(shop.cli("harvest", expect=3)))
    shop.run("create role watcher login in role pg_read_all_stats", user="postgres")
    for _ in range(2):
        shop.cli("harvest", dsn=shop.server.dsn(shop.name, "watcher"))
        assert shop.edges() == {"raw.orders.id > mart.kept.id"}
        assert sql(shop.lake, "SELECT count(*) FROM queries WHERE text ILIKE '%mart.kept%'") == [(1,)]
    assert "sources_unknown" in shop.gaps()


def test_doctor_names_the_setting_that_is_missing(server, tmp_path):
    shop = Shop(server, tmp_path, "log_statement = 'mod'")
    findings = PostgresConnector(shop.settings(paths=[shop.log("stderr")])).diagnose()
    assert [finding.remedy for finding in findings if not finding.ok] == [
        "ALTER SYSTEM SET log_statement = 'all'; SELECT pg_reload_conf();"
    ]


def test_a_dry_run_prints_all_that_a_pull_sends_and_sends_nothing(shop):
    source = {"paths": [shop.log("jsonlog")]}
    printed = shop.cli("harvest", "--dry-run", **source).stdout

    def sent():
        lines = map(json.loads, shop.log("jsonlog").read_text().splitlines())
        return [line["message"].partition(": ")[2] for line in lines if line.get("user") == "reader"]

    assert not sent()
    shop.cli("harvest", **source)
    assert sent()
    assert all(text in printed for text in sent())
