"""What JOBS can hold, read from exports."""

import json

import pytest

from tests.support.warehouses import at, job, read_file, save, table_id

HEX = "0123456789abcdef0123456789abcdef01234567"
FAILED = {"reason": "invalidQuery", "message": "Bad"}


@pytest.fixture
def read(tmp_path):
    return lambda *rows: read_file(save(tmp_path / "export.jsonl", rows))


@pytest.mark.parametrize(
    ("to", "destination"),
    [
        (f"_{HEX}.anon12", None),
        (f"_script{HEX}.t", None),
        ("_staging.anon_users", "acme-dw._staging.anon_users"),
        ("d.t$20250301", "acme-dw.d.t"),
        ("d.Größe t", "acme-dw.d.Größe t"),
    ],
)
def test_which_destination_makes_a_select_a_write(read, to, destination):
    assert read(job("j", "select 1", to=to))["j"].get("destination") == destination


@pytest.mark.parametrize(
    "cells",
    [
        {"destination_table": json.dumps({"destination_table": table_id("d.t")}, indent=2)},
        {"destination_table": str(table_id("d.t"))},
        {"destination_table": "acme-dw.d.t"},
        {"destination_table": "acme-dw:d.t"},
        {f"destination_table.{key}": value for key, value in table_id("d.t").items()},
    ],
)
def test_a_record_in_any_spelling(read, cells):
    assert read(job("j", "select 1") | cells)["j"]["destination"] == "acme-dw.d.t"


def test_a_project_with_a_domain_is_one_part_of_a_name(read):
    row = job("j", "select 1", destination_table=table_id("d.t") | {"project_id": "example.com:dw"})
    assert read(row)["j"]["destination"] == '"example.com:dw".d.t'


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (FAILED, "failed"),
        ({"reason": "stopped"}, "failed"),
        ("Bad", "failed"),
        (dict.fromkeys(FAILED), "success"),
    ],
)
def test_done_includes_failed_and_cancelled(read, error, status):
    assert read(job("j", "select 1", error_result=error))["j"]["status"] == status


def test_which_jobs_are_left_out(read):
    found = read(
        job("untyped", "select 1", statement_type=None),
        job("pending", "select 1", state="PENDING"),
        job("ours", "select 1", labels=[{"key": "lineage_harvester", "value": "pull"}]),
        job("namesake", "select 1", labels=[{"key": "model", "value": "lineage_harvester"}]),
        job("background", None, job_type=None),
    )
    assert {key: row.get("problem") for key, row in found.items()} == dict.fromkeys(
        ["untyped", "namesake", "background"]
    )


@pytest.mark.parametrize("together", [True, False])
def test_one_id_in_another_project_or_region_is_another_job(project, together):
    insert = "insert into d.{} (a) select a from d.u".format
    rows = [job("j", insert("t")), job("j", insert("t"), project_id="other"), job("j", insert("eu"), 1)]
    for files in [[rows], [rows]] if together else [[[row]] for row in rows * 2]:
        project.harvest_rows(*files)
    assert project.edges() == {"d.u.a -> d.t.a", "other.d.u.a -> other.d.t.a", "d.u.a -> d.eu.a"}
    assert [found[:4] for found in project.query_ids()] == ["j", "j@20", "j@ot"]


@pytest.mark.parametrize("elsewhere", [{"project_id": "other"}, {}])
@pytest.mark.parametrize("script_first", [True, False])
def test_a_job_with_the_id_of_a_script_is_not_left_to_its_children(project, elsewhere, script_first):
    insert = "insert into `acme-dw`.d.{} (a) select a from `acme-dw`.d.u".format
    script = [
        job(
            "j",
            f"if false then {insert('never')}; end if; {insert('child')}",
            0.00001,
            statement_type="SCRIPT",
        ),
        job("c", insert("child"), 0.0001, parent_job_id="j"),
    ]
    plain = [job("j", insert("plain"), 0.0002, end_time=at(0.001), **elsewhere)]
    for rows in (script, plain) if script_first else (plain, script):
        project.harvest_rows(rows)
    assert project.edges() == {"d.u.a -> d.child.a", "d.u.a -> d.plain.a"}


def test_a_session_outranks_a_script(read):
    found = read(
        job("a", "select 1", parent_job_id="p", session_info={"session_id": "CgwK+/="}),
        job("b", "select 1", parent_job_id="p", session_info={"session_id": None}),
    )
    assert [row["session_id"] for row in found.values()] == ["CgwK+/=", "acme-dw:p"]


def test_hints_have_no_repeats_decorators_or_temporary_tables(read):
    row = job("j", "select 1", reads=["d.t@1700000000000", "d.t", f"_script{HEX}.x"])
    assert read(row | {"referenced_logical_views": [table_id("d.v")]})["j"]["hints"] == [
        "acme-dw.d.t",
        "acme-dw.d.v",
    ]


@pytest.mark.parametrize(
    "row",
    [
        job("j", "select a from d.t, d.u", query_dialect="LEGACY_SQL"),
        job("j", "#legacySQL\nselect a from d.t"),
        job("j", "select a from [acme-dw:d.t]"),
    ],
)
def test_legacy_sql_is_told_by_its_dialect_or_its_text(read, row):
    assert read(row)["j"]["problem"] == "legacy_sql"


def test_what_the_text_leaves_out_of_its_target_is_the_default(project):
    project.harvest_rows([job("j", "insert into t (a) select a from u", to="other.d.t")])
    assert project.edges() == {"other.d.u.a -> other.d.t.a"}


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


def test_a_job_in_a_transaction_counts_only_once_it_commits(project):
    *waiting, late_commit = script("waiting", "commit transaction")
    scripts = {
        "committed": script("committed", "commit transaction"),
        "undone": script("undone", "rollback transaction"),
        "conflicted": script("conflicted", "commit transaction", FAILED),
        "died": script("died", "select 1 / 0", FAILED),
        "forgotten": script("forgotten"),
        "waiting": waiting,
    }
    project.harvest_rows([row for rows in scripts.values() for row in rows])
    expected = {f"d.u.a -> d.{name}_before.a" for name in scripts} | {"d.u.a -> d.committed.a"}
    assert project.edges() == expected
    project.harvest_rows([late_commit])
    assert project.edges() == expected | {"d.u.a -> d.waiting.a"}


def test_a_child_knows_its_scripts_variables_and_defaults(project):
    child = "insert into d.t (a, b, c) select a, day, top from d.u"
    text = f"""-- don't; declare a int64;
        declare day string default 'x;y'; declare top default (select max(n) from d.limits);
        set @@dataset_project_id = 'other';
        {child};"""
    project.harvest_rows(
        [job("s", text, statement_type="SCRIPT", end_time=at(1)), job("c", child, 0.1, parent_job_id="s")]
    )
    assert project.edges() == {"other.d.u.a -> other.d.t.a", "d.limits.n -> other.d.t.c"}


def test_an_edited_scheduled_query_shows_its_new_sources_only(project):
    runs = [("old", 0), ("other", 5), ("new", 24.01), ("twin_1", 8), ("twin_2", 8.01)]
    project.harvest_rows(
        [job(f"scheduled_query_{name}", f"select a from d.{name}", hours, to="d.t") for name, hours in runs]
    )
    assert project.edges() == {f"d.{name}.a -> d.t.a" for name in ("new", "other", "twin_1", "twin_2")}


def test_shards_temporary_tables_letter_case_and_loads(project):
    in_session = {"session_info": {"session_id": "one"}}
    catalog = project.folder / "columns.csv"
    catalog.write_text(
        "table_catalog,table_schema,table_name,column_name\nacme-dw,d,u,a\nacme-dw,d,orders,a\n"
    )
    rows = [
        job("load", None, 0, to="d.u", job_type="LOAD"),
        job("day1", "select a from d.u", 1, to="d.events_20250301"),
        job("day2", "create or replace table d.events_20250302 as select a from d.v", 2),
        job("expire", "drop table d.events_20250301", 4),
        job("backup", "create table d.orders_20250301 copy d.orders", 5),
        job("temp", "create temp table orders as select a from d.u", 6, to=f"_{HEX}.x7", **in_session),
        job("bare", "create table d.Mixed as select a from orders", 7, reads=[f"_{HEX}.x7"], **in_session),
        job("named", "create table d.mixed as select a as b from _SESSION.orders", 8, **in_session),
    ]
    project.harvest(save(project.folder / "jobs.jsonl", rows), "--catalog", catalog)
    assert project.edges() == {
        "d.u.a -> d.events_*.a",
        "d.v.a -> d.events_*.a",
        "d.orders.a -> d.orders_20250301.a",
        "d.u.a -> d.Mixed.a",
        "d.u.a -> d.mixed.b",
    }
    assert project.sql("SELECT state FROM coverage WHERE table_name = 'acme-dw.d.u'") == [("origin",)]
