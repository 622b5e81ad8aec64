"""Routines in the answers of the commands."""

import json
from datetime import timedelta

import pytest

from tests.support.lakes import Warehouse

TABLES = {
    "db.public.sales": ["id", "amount", "email"],
    "db.public.rates": ["cur", "rate"],
    "db.public.limits": ["top"],
    "db.public.totals": ["amount"],
    "db.public.mailing": ["email"],
}
LOAD = """create or replace procedure load() language plpgsql as $$ begin
    if not exists (select from limits where top > 0) then raise exception 'none'; end if;
    {}; insert into totals select usd(amount) from sales; end $$"""


@pytest.fixture(scope="module")
def pg(tmp_path_factory):
    pg = Warehouse(tmp_path_factory.mktemp("routines"), "postgres", tables=TABLES)
    pg.run(
        "create function usd(a int) returns int language sql as $$ select a * rate from rates $$",
        "create function codes() returns setof text language sql as $$ select cur from rates $$",
        "create procedure mail() language sql as $$ insert into mailing select email from sales $$",
        LOAD.format("truncate totals"),
    )
    pg.run(*["call load()"] * 4, after=timedelta(days=1))
    pg.run(LOAD.format("analyze totals"), user="ada")
    pg.run("call load()", after=timedelta(days=1))
    pg.harvest()
    return pg


def ask(pg, *arguments, expect=0):
    return pg.cli(*arguments, "--format", "json", expect=expect).json


def check(pg, sql, expect):
    (pg.folder / "change.sql").write_text(sql)
    answer = ask(pg, "check", pg.folder / "change.sql", expect=expect)
    return [{(f["reason"], *f["related"]) for f in answer[key]} for key in ("breaks", "warnings")]


def test_impact_and_the_report_count_a_routine_as_a_user(pg):
    used = {(use["routine_name"], use["idle"]) for use in ask(pg, "impact", "rates")["routines"]}
    assert used == {("db.public.usd", False), ("db.public.load", False), ("db.public.codes", True)}
    assert "no call is logged" in pg.cli("impact", "rates.cur").stdout
    pg.cli("report", "--out", pg.folder / "report")
    orphans = json.loads((pg.folder / "report/report.json").read_text())["orphans"]
    assert "db.public.rates" not in str(orphans["unread_tables"] + orphans["unread_columns"])


def test_an_idle_routine_makes_only_possible_copies(pg):
    [copy] = ask(pg, "audit", "sales.email")["copies"]
    assert (copy["table_name"], copy["any_column"]) == ("db.public.mailing", True)


def test_check_fails_for_a_routine_that_runs_and_warns_for_an_idle_one(pg):
    assert ("still_used", "db.public.load", "db.public.usd") in check(pg, "alter table rates drop rate", 1)[0]
    assert check(pg, "alter table sales drop email", 0) == [set(), {("may_be_used", "db.public.mail")}]
    assert check(pg, "alter table sales drop email; drop procedure mail", 0) == [set(), set()]
    assert ("still_used", "db.public.load") in check(pg, "drop function usd", 1)[0]
    still = (
        "create or replace function codes() returns setof text language sql as 'select upper(cur) from rates'"
    )
    assert check(pg, f"alter table rates drop cur; {still}", 1)[0] == {("still_used", "db.public.codes")}


def test_diff_and_why_show_a_new_body_that_changes_no_edge(pg):
    [change] = ask(pg, "diff", "2026-03-04")["routines"]
    assert (change["before"], change["changed_by"]) == ("truncate totals", "ada")
    assert "db.public.load has a new body" in pg.cli("diff", "2026-03-04").stdout
    suspect = ask(pg, "why", "totals.amount")["suspects"][0]
    assert (suspect["reason"], suspect["before"]) == ("routine_changed", "truncate totals")
