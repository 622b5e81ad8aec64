"""The lineage of exported jobs. Each log stands above its test, and all are harvested into one lake."""

import pytest

from tests.cloud.test_bigquery_evidence import HIDDEN, MAKER, READER, made
from tests.cloud.test_bigquery_jobs import FAILED, HEX
from tests.support.job_logs import JobLogs
from tests.support.warehouses import at, job

LOGS = {}
insert = "insert into d.{} (a) select a from d.u".format


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    catalog = "table_catalog,table_schema,table_name,column_name\nacme-dw,d,u,a\nacme-dw,d,orders,a\n"
    return JobLogs(tmp_path_factory.mktemp("jobs"), LOGS, {"shards": catalog})


def gaps(lake, log):
    return {table for table, _ in lake.sql(log, "SELECT table_name, query_id FROM gaps")}


NAMESAKES = [job("j", insert("t")), job("j", insert("t"), project_id="other"), job("j", insert("eu"), 1)]
LOGS |= {"together": [NAMESAKES] * 2, "apart": [[row] for row in NAMESAKES * 2]}


@pytest.mark.parametrize("log", ["together", "apart"])
def test_one_id_in_another_project_or_region_is_another_job(lake, log):
    assert lake.edges(log) == {"d.u.a -> d.t.a", "other.d.u.a -> other.d.t.a", "d.u.a -> d.eu.a"}
    ids = lake.sql(log, "SELECT query_id FROM queries")
    assert sorted(found[:4] for (found,) in ids) == ["j", "j@20", "j@ot"]


def namesakes(script_first, **elsewhere):
    fill = "insert into `acme-dw`.d.{} (a) select a from `acme-dw`.d.u".format
    text = f"if false then {fill('never')}; end if; {fill('child')}"
    parent = [
        job("j", text, 0.00001, statement_type="SCRIPT"),
        job("c", fill("child"), 0.0001, parent_job_id="j"),
    ]
    plain = [job("j", fill("plain"), 0.0002, end_time=at(0.001), **elsewhere)]
    return [parent, plain] if script_first else [plain, parent]


SCRIPT_IDS = {
    "script first": namesakes(True),
    "script last": namesakes(False),
    "script first, elsewhere": namesakes(True, project_id="other"),
    "script last, elsewhere": namesakes(False, project_id="other"),
}
LOGS |= SCRIPT_IDS


@pytest.mark.parametrize("log", SCRIPT_IDS)
def test_a_job_with_the_id_of_a_script_is_not_left_to_its_children(lake, log):
    assert lake.edges(log) == {"d.u.a -> d.child.a", "d.u.a -> d.plain.a"}


LOGS["default"] = [[job("j", "insert into t (a) select a from u", to="other.d.t")]]


def test_what_the_text_leaves_out_of_its_target_is_the_default(lake):
    assert lake.edges("default") == {"other.d.u.a -> other.d.t.a"}


def script(name, ending=None, error=None):
    """It writes d.<name>_before, then d.<name> in a transaction."""
    within = {"parent_job_id": name, "transaction_id": name}
    rows = [
        job(name, "begin transaction; …", 1, statement_type="SCRIPT", end_time=at(1.5), error_result=error),
        job(f"{name}0", f"insert into d.{name}_before (a) select a from d.u", 1.05, parent_job_id=name),
        job(f"{name}1", "begin transaction", 1.1, **within),
        job(f"{name}2", f"insert into d.{name} (a) select a from d.u", 1.2, **within),
    ]
    return [*rows, job(f"{name}3", ending, 1.3, error_result=error, **within)] if ending else rows


*WAITING, LATE_COMMIT = script("waiting", "commit transaction")
SCRIPTS = {
    "committed": script("committed", "commit transaction"),
    "undone": script("undone", "rollback transaction"),
    "conflicted": script("conflicted", "commit transaction", FAILED),
    "died": script("died", "select 1 / 0", FAILED),
    "forgotten": script("forgotten"),
    "waiting": WAITING,
}
LOGS["transactions"] = [[row for rows in SCRIPTS.values() for row in rows], [LATE_COMMIT]]


def test_a_job_in_a_transaction_counts_only_once_it_commits(lake):
    expected = {f"d.u.a -> d.{name}_before.a" for name in SCRIPTS} | {"d.u.a -> d.committed.a"}
    assert lake.edges("transactions", harvest=0) == expected
    assert lake.edges("transactions") == expected | {"d.u.a -> d.waiting.a"}


CHILD = "insert into d.t (a, b, c) select a, day, top from d.u"
PARENT = f"""-- don't; declare a int64;
    declare day string default 'x;y'; declare top default (select max(n) from d.limits);
    set @@dataset_project_id = 'other';
    {CHILD};"""
LOGS["variables"] = [
    [job("s", PARENT, statement_type="SCRIPT", end_time=at(1)), job("c", CHILD, 0.1, parent_job_id="s")]
]


def test_a_child_knows_its_scripts_variables_and_defaults(lake):
    assert lake.edges("variables") == {"other.d.u.a -> other.d.t.a", "d.limits.n -> other.d.t.c"}


RUNS = [("old", 0), ("beside", 5), ("new", 24.01), ("twin_1", 8), ("twin_2", 8.01)]
LOGS["scheduled"] = [
    [job(f"scheduled_query_{name}", f"select a from d.{name}", hours, to="d.t") for name, hours in RUNS]
]


def test_an_edited_scheduled_query_shows_its_new_sources_only(lake):
    assert lake.edges("scheduled") == {
        f"d.{name}.a -> d.t.a" for name in ("new", "beside", "twin_1", "twin_2")
    }


IN_SESSION = {"session_info": {"session_id": "one"}}
LOGS["shards"] = [
    [
        job("load", None, 0, to="d.u", job_type="LOAD"),
        job("day1", "select a from d.u", 1, to="d.events_20250301"),
        job("day2", "create or replace table d.events_20250302 as select a from d.v", 2),
        job("expire", "drop table d.events_20250301", 4),
        job("backup", "create table d.orders_20250301 copy d.orders", 5),
        job("temp", "create temp table orders as select a from d.u", 6, to=f"_{HEX}.x7", **IN_SESSION),
        job("bare", "create table d.Mixed as select a from orders", 7, reads=[f"_{HEX}.x7"], **IN_SESSION),
        job("named", "create table d.mixed as select a as b from _SESSION.orders", 8, **IN_SESSION),
    ]
]


def test_shards_temporary_tables_letter_case_and_loads(lake):
    assert lake.edges("shards") == {
        "d.u.a -> d.events_*.a",
        "d.v.a -> d.events_*.a",
        "d.orders.a -> d.orders_20250301.a",
        "d.u.a -> d.Mixed.a",
        "d.u.a -> d.mixed.b",
    }
    assert ("acme-dw.d.u", "origin") in lake.sql("shards", "SELECT table_name, state FROM coverage")


fill = "insert into d.{} (a) select {} from {}".format
LOGS["referenced"] = [
    [
        job("view", "create view d.v as select a from d.u", 0, to="d.v", reads=["d.u"]),
        job("1", fill("project", "a", "x.s"), 1, to="d.project", reads=["other.x.s", "d.project"]),
        job("2", fill("CASED", "a", "D.U"), 2, to="d.cased", reads=["d.u"]),
        job("3", fill("viewed", "a", "d.v"), 3, to="d.viewed", reads=["d.u"]),
        job("4", fill("called", "d.fx(a)", "d.u"), 4, to="d.called", reads=["d.u", "d.rates"]),
    ]
]


def test_the_tables_that_a_job_read_outrank_its_text(lake):
    assert lake.edges("referenced") == {
        "d.u.a -> d.v.a",
        "other.x.s.a -> d.project.a",
        "d.u.a -> d.cased.a",
        "d.v.a -> d.viewed.a",
        "d.u.a -> d.called.a",
        "d.rates -> d.called",
    }


READS = "SELECT table_name, column_name FROM column_reads"
EVALUATION = "SELECT STRUCT<INT64>((select max(n) from d.limits)).*;"
LOGS["expression"] = [[job("c", EVALUATION, to=f"{HIDDEN}.anon0", reads=["d.limits"], parent_job_id="s")]]


def test_a_child_that_evaluates_an_expression_is_a_read(lake):
    assert lake.sql("expression", READS) == [("acme-dw.d.limits", "n")]
    assert not gaps(lake, "expression")


LOGS |= {"oldest first": [[MAKER], [MAKER, READER]], "newest first": [[MAKER], [READER, MAKER]]}


@pytest.mark.parametrize("log", ["oldest first", "newest first"])
def test_a_chain_passes_through_a_cached_result(lake, log):
    assert (lake.edges(log), gaps(lake, log)) == ({"d.u.a -> d.t.b"}, set())
    assert lake.sql(log, READS).count(("acme-dw.d.u", "a")) == 2


LOGS["no maker"] = [[READER]]


def test_a_cached_result_with_no_query_is_a_gap_and_no_table(lake):
    assert not lake.sql("no maker", "SELECT source_table, target_table FROM table_edges")
    assert gaps(lake, "no maker") == {"acme-dw.d.t"}


STEP = f"{HIDDEN}.bqdf20260301_session3fa_9d2c41"
LOGS["frame"] = [
    [
        job("1", "select a as b from d.u", 1, to=STEP, reads=["d.u"], session_info={"session_id": "s"}),
        job("2", f"select b from `acme-dw.{STEP}`", 50, to="d.t", reads=[STEP]),
    ]
]


def test_a_chain_passes_through_the_steps_of_a_data_frame(lake):
    assert lake.edges("frame") == {"d.u.a -> d.t.b"}


DATES = {"near": f'TIMESTAMP "{at(6)[:19]} UTC"', "call": f"timestamp('{at(6)}')", "far": f"'{at(99)}'"}
create = "create table d.{} options(expiration_timestamp = {}) as select a from d.u".format
LOGS["expiry"] = [
    [job(name, create(name, date)) for name, date in DATES.items()]
    + [made(f"of_{name}", 3, name) for name in DATES]
]


def test_a_near_expiry_date_in_the_text_makes_a_table_scratch(lake):
    assert lake.edges("expiry") == {
        "d.u.a -> d.of_near.a",
        "d.u.a -> d.of_call.a",
        "d.u.a -> d.far.a",
        "d.far.a -> d.of_far.a",
    }
