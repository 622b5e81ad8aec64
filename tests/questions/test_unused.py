"""One generated month with known costs, in which every way to be needed, or to seem so, is planted."""

import asyncio
import csv
import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from mcp import Client

from harvester import HarvesterError, Lake
from harvester.mcp_server import ServedLake, build_server
from harvester.questions.gaps import Gap
from harvester.questions.hiding import hides_any_table
from tests.support.cli import cli
from tests.support.lakes import START as START_OF_LOG
from tests.support.lakes import Warehouse

START = datetime(2026, 11, 1, 1, tzinfo=UTC)
FED = "live exported routine shared kept in_cte garbled failed scratched old_name charted uncharted"


def dbt(node, sql):
    return f'{sql} /* {{"app": "dbt", "node_id": "{node}"}} */'


def build(table, source="src"):
    return f"create or replace table {table} as select id, v from {source}"


# Each with the table whose cost it is.
NIGHTLY = [
    *((f"copy into {name} from 's3://in/{name}/'", name) for name in ("src", "dead_raw")),
    *((build(name), name) for name in ("live", "dev.live")),
    (dbt("model.p.dead_mid", "create or replace temp table step as select * from dead_raw"), "dead_mid"),
    (dbt("model.p.dead_mid", "insert into dead_mid select step.* from step join src using (id)"), "dead_mid"),
    (build("dead_end", "dead_mid"), "dead_end"),
    (dbt("test.p.unique_dead_end", "select id from dead_end group by 1 having count(*) > 1"), None),
]
ONCE = [
    *(build(name) for name in FED.split()[1:]),
    "create view live_view as with spare as (select * from in_cte) select id, v from live",
    "create view dead_view as select e.id from dead_end e left join dead_mid m on m.v = e.id and m.id > 0",
    "copy into 's3://out/a/' from exported",
    "create function top() returns int as 'select max(v) from db.s.routine'",
    "grant usage on schema db.s to share partners",
    "grant select on table db.s.shared to share partners",
]
LOOKML = {
    "m.model.lkml": 'connection: "c"\ninclude: "*.view"\ninclude: "*.dashboard"\n'
    "explore: charted {}\nexplore: uncharted {}",
    "v.view.lkml": "\n".join(
        f"view: {name} {{ sql_table_name: db.s.{name} ;; dimension: v {{ sql: ${{TABLE}}.v ;; }} }}"
        for name in ("charted", "uncharted")
    ),
    "d.dashboard.lookml": "- dashboard: d\n  elements:\n"
    "  - {name: e, model: m, explore: charted, fields: [charted.v]}",
}
DEAD = {"dead_raw", "dead_mid", "dead_end", "dead_view", "dev.live", "uncharted"}


def short(name):
    return name.lower().removeprefix("db.").removeprefix("s.")


def save(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    folder = tmp_path_factory.mktemp("month")
    log, late, credits, scanned = [], [], Counter(), Counter()

    def run(day, text, table=None, user="etl", status="SUCCESS"):
        n = len(log) + 1
        at = (START + timedelta(days=day, seconds=20 * n)).isoformat()
        names = {"query_id": f"q{n}", "database_name": "DB", "schema_name": "S", "user_name": user}
        facts = {"session_id": f"{user}{day}", "execution_status": status, "bytes_scanned": 1000 * n}
        log.append({"query_text": text, "start_time": at, "end_time": at} | names | facts)
        parts = {"credits_attributed_compute": n / 64, "credits_used_query_acceleration": n % 2 or None}
        late.append({"query_id": f"q{n}", "start_time": at} | parts)
        credits[table] += n / 64 + n % 2
        scanned[table] += 1000 * n

    for day in range(30):
        for text, table in NIGHTLY:
            run(day, text, table)
        for text in ONCE if day == 0 else ():
            run(day, text, "uncharted" if "uncharted" in text else None)
        run(day, "select * from live_view as a, src as b where a.id = b.id", user=f"svc{day % 3}")
    run(9, "select v frum ((( garbled", user="ann")
    run(9, "select nothing from failed", user="ann", status="FAIL")
    run(
        9,
        "create temp table mine as select id from src where id in (select id from scratched)",
        "dead_end",
        "bo",
    )
    run(9, "select * from mine", user="bo")
    run(9, "insert into dead_end select id, id from mine where false", "dead_end", "bo", "FAIL")
    run(9, "select * from old_name", user="cy")
    run(10, "alter table old_name rename to new_name")
    run(28, build("brand_new"))

    about = {"table_catalog": "DB", "table_schema": "S"}
    columns = [
        about | {"table_name": table, "column_name": column, "comment": f"The {column} of {table}"}
        for table in ("SRC", "DEAD_RAW", "DEAD_MID", "DEAD_END")
        for column in ("ID", "V")
    ]
    sizes = [about | {"table_name": "DEAD_RAW", "bytes": 2**39, "comment": "Clicks"}]
    (folder / "looks").mkdir()
    for name, text in LOOKML.items():
        (folder / "looks" / name).write_text(text)
    config = folder / "harvester.yaml"
    config.write_text(json.dumps({"tags": {"keep": ["s.kept"]}, "prices": {"credit": 2, "tib_stored": 40}}))
    options = ("--lake", folder / "lake", "--config", config, "--dialect", "snowflake")
    files = {"log": log, "columns": columns, "tables": sizes, "early": late[:50]}
    cli(
        "harvest", *(save(folder / f"{n}.csv", rows) for n, rows in files.items()), folder / "looks", *options
    )
    cli("harvest", save(folder / "late.csv", late[20:]), *options)
    return Lake(folder / "lake"), credits, scanned, folder


def test_exactly_the_dead_chains_are_listed_with_their_exact_costs(month):
    lake, credits, scanned, _ = month
    answer = lake.unused()
    found = {short(table.table_name): table for table in answer.tables}
    assert found.keys() == DEAD
    for name in DEAD - {"dead_view"}:
        assert (found[name].credits, found[name].bytes_scanned) == (credits[name], scanned[name]), name
    assert [found[name].writes for name in ("dead_mid", "dead_end")] == [30, 30]
    assert found["dead_mid"].writer == "model.p.dead_mid"
    assert found["dead_mid"].feeds == ("DB.S.DEAD_END", "DB.S.DEAD_VIEW")
    assert next(iter(found)) == "dead_mid"
    saving = answer.saving
    assert (saving.cost, saving.storage_cost) == (2 * sum(table.credits for table in answer.tables), 20)
    assert {short(table.table_name): table.reason for table in answer.left_out} == {
        "shared": "shared",
        "kept": "keep",
        "in_cte": "named",
        "failed": "named",
        "garbled": "not_understood",
        "brand_new": "new",
    }


def test_the_views_add_up(month):
    lake, credits, scanned, _ = month
    totals = (sum(credits.values()), sum(scanned.values()))
    assert lake.sql("SELECT sum(credits), sum(bytes_scanned) FROM queries").fetchall() == [totals]
    of = "FROM table_usage WHERE table_name = 'DB.S.LIVE_VIEW'"
    assert lake.sql(f"SELECT reads, readers, writes {of}").fetchall() == [(30, 3, 1)]
    of = "FROM column_usage WHERE table_name = 'DB.S.DEAD_END' ORDER BY 1"
    assert lake.sql(f"SELECT column_name, reads, writes, credits {of}").fetchall() == [
        ("ID", 30, 30, credits["dead_end"]),
        ("V", 0, 30, credits["dead_end"]),
    ]
    assert lake.sql("SELECT * EXCLUDE (system, last_seen) FROM joins ORDER BY 1").fetchall() == [
        ("DB.S.DEAD_END", "ID", "DB.S.DEAD_MID", "V", 1, 1),
        ("DB.S.DEAD_RAW", "ID", "DB.S.SRC", "ID", 30, 1),
        ("DB.S.LIVE_VIEW", "ID", "DB.S.SRC", "ID", 30, 3),
    ]
    of = "FROM catalog_columns WHERE table_name = 'DB.S.DEAD_RAW' AND column_name = 'V'"
    assert lake.sql(f"SELECT description, table_description {of}").fetchall() == [
        ("The V of DEAD_RAW", "Clicks")
    ]


def test_an_assistant_gets_the_same_list_and_a_dashboard_has_a_page(month):
    async def ask():
        async with Client(build_server(ServedLake(month[3] / "lake"))) as client:
            return (await client.call_tool("unused", {})).structured_content

    answer = asyncio.run(ask())
    assert {short(table["table_name"]) for table in answer["tables"]} == DEAD
    assert answer["cut"] == [] and "not_understood" in {gap["reason"] for gap in answer["gaps"]}
    page = month[0].describe("looks.d")
    assert (page.kind, [column.column_name for column in page.columns]) == ("dashboard", ["e"])
    assert any("charted" in one.table_name for one in page.upstream)


def test_the_report_agrees_and_a_longer_period_is_refused(month):
    lake, _, _, folder = month
    cli("report", "--lake", folder / "lake", "--out", folder / "report")
    report = json.loads((folder / "report/report.json").read_text())
    assert {short(table["table_name"]) for table in report["orphans"]["unread_tables"]} == DEAD
    assert f"({report['saving']['cost']:,.2f} USD) in 30 days" in (folder / "report/report.md").read_text()
    with pytest.raises(HarvesterError, match="covers only 30 days"):
        lake.unused(31)


def test_what_is_blind_spares_every_table_and_a_log_with_a_hole_or_no_reads_is_refused(tmp_path):
    warehouse = Warehouse(tmp_path, tables={"DB.PUBLIC.SRC": ["ID", "V"]})
    warehouse.run(build("dead"), build("live"))
    for _ in range(6):
        warehouse.run("select * from live", after=timedelta(days=1))
    warehouse.run("call unknown_procedure()", after=timedelta(days=1))
    for _ in range(3):
        warehouse.run(build("dead"), after=timedelta(days=1))
    warehouse.run("select * from live", after=timedelta(days=9))
    warehouse.harvest()
    lake = Lake(warehouse.lake)

    assert [t.table_name for t in lake.unused(5, as_of="2026-03-08 12:00").tables] == ["DB.PUBLIC.DEAD"]
    blind = lake.unused(5, as_of="2026-03-10")
    assert (blind.tables, [t.reason for t in blind.left_out]) == ((), ["procedure_call"])
    assert blind.gaps[0].reason == "procedure_call"
    with pytest.raises(HarvesterError, match="only reads"):
        lake.unused(2, as_of="2026-03-12 12:00")
    assert "no query between 2026-03-12 and" in warehouse.cli("unused", "--days", "19", expect=2).stderr


def test_a_build_under_another_name_costs_its_table_and_an_old_export_is_no_use(tmp_path):
    warehouse = Warehouse(tmp_path, "postgres", tables={"db.public.src": ["id", "v"]})
    once = ("exported", "scripted", "published", "queued", "sparked", "live", "audit")
    warehouse.run(*(f"create table {name} as select * from src" for name in once))
    warehouse.run(
        "create function note() returns trigger language plpgsql as"
        " $$ begin insert into audit values (new.id, 1); return new; end $$",
        "create trigger noting after insert on live for each row execute function note()",
    )
    warehouse.run("copy exported to '/out/a.csv'", "create publication p for table published")
    for _ in range(4):
        warehouse.wait(days=1)
        rebuild = (
            "create table model__dbt_tmp as select * from src",
            "alter table if exists model rename to model__dbt_backup",
            "alter table model__dbt_tmp rename to model",
            "drop table if exists model__dbt_backup cascade",
        )
        warehouse.run(*(dbt("model.p.model", text) for text in rebuild), bytes_billed=10)
        warehouse.run("select * from live", "delete from queued returning id", user="app")
        warehouse.run("insert into live select * from src; select * from scripted", user="app")
    read = {"namespace": "postgres://host:5432", "name": "db.public.sparked"}
    event = {"eventType": "COMPLETE", "eventTime": warehouse.now.isoformat(), "run": {"runId": "r"}}
    job = {"job": {"namespace": "spark", "name": "train"}, "inputs": [read], "outputs": []}
    (tmp_path / "events.jsonl").write_text(json.dumps(event | job))
    warehouse.harvest(tmp_path / "events.jsonl")
    found = {table.table_name: table.bytes_billed for table in Lake(warehouse.lake).unused(3).tables}
    assert found == {"db.public.exported": None, "db.public.model": 30}


# Each hides no table but the one that it names, if any.
NARROW = {
    "select * from table(result_scan(last_query_id()))": None,
    "select * from table(information_schema.query_history())": None,
    "insert into dead select * from identifier(?)": None,
    "insert into dead select * from table(unknown_rows(1))": None,
    "insert into identifier(?) select * from moved": "moved",
    "select identifier(?) from picked": "picked",
    'grant select on table "My Share" to share partners': '"My Share"',
    "create row access policy p as (r int) returns boolean -> r in (select id from rights)": "rights",
}
WIDE = (
    "select * from identifier(?)",
    "select * from table(read_orders())",
    "copy into @stage from (select * from identifier(?))",
    "execute immediate ?",
    "execute immediate 'select * from ' || :name",
    "create temp table own as select * from table(other_rows(1))",
    "",
)


def test_a_gap_spares_only_what_it_could_hide_and_only_in_its_period(tmp_path):
    warehouse = Warehouse(tmp_path, tables={"DB.PUBLIC.SRC": ["ID", "V"]})
    named = set(filter(None, NARROW.values()))
    warehouse.run(*map(build, ("dead", "live", *sorted(named))))
    monthly = warehouse.run("insert into live select * from table(unknown_rows(1))")
    for _ in range(2):
        warehouse.run("select * from live", after=timedelta(days=44))
    warehouse.wait(days=1)
    wide = {warehouse.run(text) for text in WIDE}
    warehouse.run("insert into identifier(?) select * from identifier(?)", after=timedelta(hours=12))
    for hours in (12, 24, 24, 24):
        warehouse.wait(hours=hours)
        warehouse.run("select * from live", *NARROW)
    warehouse.harvest()
    (script := tmp_path / "other.sql").write_text("call unknown_procedure()")
    lake = Lake(warehouse.lake)
    lake.harvest(script, dialect="postgres", system="other")

    answer = lake.unused(3)
    assert [table.table_name for table in answer.tables] == ["DB.PUBLIC.DEAD"]
    assert "DB.PUBLIC.LIVE" in {gap.table_name for gap in answer.gaps if gap.query_id == monthly}
    assert lake.unused(3, as_of=START_OF_LOG + timedelta(days=88, hours=1)).tables == ()  # not yet stale
    assert lake.unused(4).tables == ()  # the lake holds this gap as one with a later and narrower statement's
    blind = lake.unused(5)
    assert blind.tables == () and wide <= {gap.query_id for gap in blind.gaps}


def test_a_hidden_statement_spares_its_own_database_and_declared_lineage_answers_a_gap(tmp_path):
    warehouse = Warehouse(tmp_path, "postgres", tables={f"{db}.public.src": ["id", "v"] for db in "abc"})
    for db in "abc":
        warehouse.run(build("dead"), build("live"), database=db)
    for _ in range(3):
        warehouse.wait(days=1)
        warehouse.run("select * from live", "call unknown_procedure()", database="a")
        warehouse.run("select * from live", "insert into live select * from unknown_rows()", database="b")
        warehouse.run("select * from live", "select * from pg_get_keywords()", database="c")
    (declared := tmp_path / "lineage.yaml").write_text(
        "edges: [{from: b.public.src.id, to: b.public.live.v}]"
    )
    warehouse.harvest(declared)
    answer = Lake(warehouse.lake).unused(2)
    assert [table.table_name for table in answer.tables] == ["b.public.dead", "c.public.dead"]
    assert [(table.table_name, table.reason) for table in answer.left_out] == [
        ("a.public.dead", "procedure_call")
    ]
    assert {gap.reason for gap in answer.gaps} >= {"procedure_call", "sources_unknown"}


def test_a_table_is_needed_by_its_folder_a_wildcard_a_key_a_swap_or_a_garbled_write(tmp_path):
    warehouse = Warehouse(tmp_path, "generic", tables={"db.public.src": ["id", "v"]})
    spared = {"parent", "next", "garbled"}
    warehouse.run(*map(build, ("dead", "dead_next", "live", "events_eu", "in_body", *sorted(spared))))
    warehouse.run(
        "create table filed location 's3://b/filed' as select * from src",
        'insert into live select * from "events_*"',
        "alter table live add foreign key (id) references parent (id)",
        *(f"insert into live select ((( from src, {name}" for name in ("garbled", "src")),
        "create procedure p() as $$ begin select id from in_body where where; end $$",
    )
    warehouse.wait(days=1)
    for _ in range(3):
        warehouse.wait(days=1)
        warehouse.run("alter table dead swap with dead_next; alter table live swap with next")
        warehouse.run("select * from live", "select * from read_parquet('s3://b/filed/a.parquet')")
    warehouse.harvest()
    answer = Lake(warehouse.lake).unused(2)
    assert [table.table_name for table in answer.tables] == ["db.public.dead", "db.public.dead_next"]
    assert {table.table_name.removeprefix("db.public.") for table in answer.left_out} == spared


@pytest.mark.parametrize(
    ("reason", "text", "is_whole", "hides"),
    [
        ("text_cut_off", "insert into t (a, b) values (00, '?'), (00", False, False),
        ("text_cut_off", "insert into t values ((select a fr", False, True),
        ("text_cut_off", "select a from t where a in (00", False, True),
        ("too_complex", "select a from t", True, False),
        ("too_complex", "select a fr", False, True),
        ("dynamic_sql", "create table t clone identifier(?)", True, True),
        ("dynamic_sql", "table identifier(:t)", True, True),
        ("dynamic_sql", "drop table if exists identifier(?);", True, False),
    ],
)
def test_which_texts_could_hide_any_table(reason, text, is_whole, hides):
    assert hides_any_table(Gap("s", None, None, reason, "", "q1", "lineage"), text, is_whole) == hides
