"""pgAudit and auto_explain on a real server: alone, together, and beside the server's own logging."""

from collections import Counter
from itertools import count

import pytest

from harvester_connectors.postgres import PostgresConnector
from tests.files.pulling import configured, named, pull, save
from tests.postgres.test_logs import merged
from tests.support.cli import cli, sql
from tests.support.postgres import running_postgres

SETUP = [
    "create extension pgaudit",
    "create table src (id int primary key, note text)",
    "insert into src values (1, 'a'), (2, 'b')",
    *(f"create table {name} (id int)" for name in ("built", "trail", "undone", "kept", "saved", "lost")),
    "create table fired (id int references src)",
    "create function copy() returns trigger language plpgsql as "
    "$$ begin insert into trail values (new.id); return new; end $$",
    "create trigger copy after insert on fired for each row execute function copy()",
    """create function build(name text, divisor int) returns int language plpgsql as $$
       declare n int;
       begin
           n := (select max(id) from src);
           execute 'insert into ' || name || ' select id from src';
           return n / divisor;
       end $$""",
    "prepare fill as insert into kept select id from src",
]
FIRES = 'insert into fired\n  select "id" from src where note <> $1'
READS = "select id from src where note = $1"
BOTH = "insert into kept select id from src; insert into saved select id from src"
CALLS, FAILS = "select build('built', 1)", "select build('undone', 0)"
AUDIT = ["pgaudit.log = 'all'", "pgaudit.log_parameter = on"]
EXPLAIN = ["auto_explain.log_min_duration = 0", "auto_explain.log_nested_statements = on"]
STATEMENTS, DURATIONS = ["log_statement = 'all'"], ["log_min_duration_statement = 0"]
SETTINGS = {
    "audit": AUDIT,
    "audit by relation": [*AUDIT, "pgaudit.log_relation = on", "pgaudit.log_statement_once = on"],
    "audit, ddl": [*AUDIT, "log_statement = 'ddl'"],
    "audit, statements": AUDIT + STATEMENTS,
    "audit, durations": AUDIT + DURATIONS,
    "explain": EXPLAIN,
    **{
        f"explain as {form}": [*EXPLAIN, f"auto_explain.log_format = {form}"]
        for form in ("json", "yaml", "xml")
    },
    "explain, statements": EXPLAIN + STATEMENTS,
    "explain, durations": EXPLAIN + DURATIONS,
    "both": AUDIT + EXPLAIN,
    "all": AUDIT + EXPLAIN + STATEMENTS + DURATIONS,
}
_numbers = count()


@pytest.fixture(scope="module")
def server():
    """It needs Debian's postgresql-15-pgaudit, or the like for another version."""
    with running_postgres(shared_preload_libraries="pgaudit,auto_explain", log_statement="none") as running:
        assert not running.run(*SETUP)
        yield running


def logs_of(server, folder, settings, work):
    """Each layout's log of what `work` does in a session with these settings."""
    role = f"user{next(_numbers)}"
    assert not server.run(
        f"create role {role} login superuser", *(f"alter role {role} set {s}" for s in settings)
    )
    starts = {layout: path.stat().st_size if path.exists() else 0 for layout, path in server.logs.items()}
    work(role)
    server.run("alter role postgres set log_statement = 'all'")
    server.flush_logs()
    server.run("set log_statement = 'none'; alter role postgres reset log_statement")
    return role, {
        layout: save(folder / layout, path.read_bytes()[starts[layout] :])
        for layout, path in server.logs.items()
    }


def told(rows, role):
    texts = {row["query_id"]: row["text"] for row in rows}
    return Counter(
        (texts.get(row.get("parent_id")), row["text"], row.get("status"))
        for row in rows
        if row.get("user_name") == role
    )


@pytest.mark.parametrize("settings", SETTINGS)
def test_each_statement_is_one_query_under_the_one_that_ran_it(server, tmp_path, settings):
    def work(role):
        with server.connect(user=role) as session:
            for _ in range(2):
                session.execute(READS.replace("$1", "%s"), ["s3cret"])
                session.execute(FIRES.replace("$1", "%s"), ["s3cret"])
                session.execute(BOTH)
            session.execute(CALLS)
        assert server.run(FAILS, user=role)

    role, logs = logs_of(server, tmp_path, SETTINGS[settings], work)
    maximum, insert = "SELECT (select max(id) from src)", "insert into {} select id from src".format
    for path in logs.values():
        rows = named(path).rows
        assert told(rows, role) == {
            (None, READS, None): 2,
            (None, FIRES, None): 2,
            (FIRES, "insert into trail values (new.id)", None): 2,
            (None, BOTH, None): 2,
            (None, CALLS, None): 1,
            (CALLS, maximum, None): 1,
            (CALLS, insert("built"), None): 1,
            (None, FAILS, "failed"): 1,
            (FAILS, maximum, "rolled_back"): 1,
            (FAILS, insert("undone"), "rolled_back"): 1,
        }
        assert "s3cret" not in repr(rows)

    whole = logs["jsonlog"].read_text().splitlines(keepends=True)
    pulls, cursor = [], None
    # A SELECT counts twice if a pull comes between its binding and its execution.
    ends = [end for end in range(1, len(whole), 4) if READS not in whole[end] + whole[end - 1]]
    for end in [*ends, len(whole)]:
        pulls.append(configured(save(tmp_path / "growing", "".join(whole[:end])), cursor=cursor))
        cursor = pulls[-1].cursor
    assert told(merged(*pulls), role) == told(rows, role)


@pytest.mark.parametrize("settings", ["audit", "audit, statements", "explain"])
def test_a_prepared_statement_runs_once_for_each_execute(server, tmp_path, settings):
    role, logs = logs_of(
        server,
        tmp_path,
        SETTINGS[settings],
        lambda role: server.run(SETUP[-1], "execute fill", "execute fill", user=role),
    )
    ran = [row["text"] for row in named(logs["stderr"]).rows if row.get("user_name") == role]
    assert [text for text in ran if text != SETUP[-1]] in (["execute fill"] * 2, [SETUP[-1][16:]] * 2)


@pytest.mark.parametrize("layout", ["stderr", "csvlog"])
def test_pgaudit_alone_gives_the_edges_of_what_committed(server, tmp_path, layout):
    fill = "insert into {} (id) select id from src".format
    work = [
        *("begin", fill("undone"), "select 1 / 0", "rollback", fill("kept")),
        *("begin", fill("saved"), "savepoint s", fill("lost"), "select 1 / 0", "rollback to s", "commit"),
        *(FAILS, CALLS, "begin", fill("trail"), "rollback"),
    ]
    _, logs = logs_of(server, tmp_path, AUDIT, lambda role: server.run(*work, user=role))
    cli("harvest", logs[layout], "--lake", tmp_path / "lake")
    filled = sql(tmp_path / "lake", "SELECT DISTINCT target_table FROM column_edges ORDER BY 1")
    assert filled == [(f"postgres.public.{name}",) for name in ("built", "kept", "saved")]


def test_a_write_whose_text_pgaudit_withholds_is_a_gap(server, tmp_path):
    settings = [*AUDIT, "pgaudit.log_statement = off"]
    role, logs = logs_of(server, tmp_path, settings, lambda role: server.run("delete from lost", user=role))
    assert [row["problem"] for row in named(logs["stderr"]).rows if row["user_name"] == role] == [
        "text_hidden"
    ]


@pytest.mark.parametrize(("classes", "ok"), [("all, -role", True), ("write, ddl", False)])
def test_doctor_accepts_pgaudit_in_place_of_log_statement(server, tmp_path, classes, ok):
    role, logs = logs_of(server, tmp_path, [f"pgaudit.log = '{classes}'"], lambda role: None)
    findings = PostgresConnector({"dsn": server.dsn(user=role), "paths": [logs["stderr"]]}).diagnose()
    assert [found.subject for found in findings if not found.ok] == ["pgaudit.log"] * (not ok)


def test_the_harvesters_own_queries_leave_nothing(server, tmp_path):
    server.run("create view v as select id from src")

    def work(role):
        pull(PostgresConnector({"dsn": server.dsn(user=role), "paths": [server.logs["csvlog"]]}))

    role, logs = logs_of(server, tmp_path, AUDIT + EXPLAIN, work)
    assert not told(named(logs["stderr"]).rows, role)
