"""Routines in a real lake: versions, declared edges, children, catalogs and files."""

from datetime import timedelta

import pytest

from tests.support.lakes import Warehouse

TABLES = {
    "db.public.sales": ["id", "amount", "cur"],
    "db.public.rates": ["cur", "rate"],
    "db.public.totals": ["id", "amount"],
}
USD = "create function usd(a int) returns int language sql as $$ select a * rate from rates $$"


def procedure(body, name="load"):
    return f"create or replace procedure {name}() language plpgsql as $$ begin {body}; end $$"


@pytest.fixture
def pg(tmp_path):
    return Warehouse(tmp_path, "postgres", tables=TABLES)


def written(warehouse):
    rows = warehouse.sql("select source_column, target_column, evidence, writer from column_edges")
    return {tuple(row) for row in rows}


def gaps(warehouse):
    return [tuple(row) for row in warehouse.sql("select reason, detail from gaps order by all")]


def test_a_call_runs_the_version_of_its_time_and_a_new_version_ends_the_old_edges(pg):
    pg.run(procedure("insert into totals (amount) select amount from sales"))
    pg.harvest()
    assert written(pg) == {("amount", "amount", "declared", "db.public.load")}
    assert pg.sql("select count(*) from coverage where state = 'traced'") == [(0,)]
    pg.run(
        "call load()",
        procedure("insert into totals (amount) select rate from rates"),
        after=timedelta(days=2),
    )
    pg.harvest()
    assert written(pg) == {
        ("amount", "amount", "parsed", "db.public.load"),
        ("rate", "amount", "declared", "db.public.load"),
    }
    call = pg.run("call load()", after=timedelta(days=3))
    pg.harvest()
    assert written(pg) == {("rate", "amount", "parsed", "db.public.load")}
    assert pg.sql(f"select target_table from queries where query_id = '{call}'") == [("db.public.totals",)]
    assert pg.sql("select reads, writes, last_run is not null from routines") == [
        (["db.public.rates"], ["db.public.totals"], True)
    ]


def test_a_plain_read_reads_what_its_function_does_and_a_function_that_writes_is_a_write(pg):
    insert = "insert into totals (id) select id from sales"
    fill = f"create function fill() returns void language sql as $$ {insert} $$"
    pg.run(USD, fill, "create function outer_fill() returns void language sql as 'select fill()'")
    pg.run("select usd(amount) from sales", "select outer_fill()", user="ada")
    pg.harvest()
    read = pg.sql("select table_name, column_name from column_reads where user_name = 'ada' order by all")
    assert read == [("db.public.rates", "rate"), ("db.public.sales", "amount"), ("db.public.sales", "id")]
    assert written(pg) == {("id", "id", "parsed", "db.public.fill")}
    assert pg.sql("select count(*) from routines where last_run is null") == [(0,)]


def test_a_file_that_comes_later_explains_the_calls_before_it_until_it_drops_them(pg):
    pg.run("call load()")
    pg.run("select 1", "select 2", after=timedelta(days=5))
    pg.harvest()
    assert gaps(pg) == [("procedure_call", "load")]
    folder = pg.folder / "sql"
    folder.mkdir()
    (folder / "load.sql").write_text(procedure("insert into totals (amount) select usd(amount) from sales"))
    (folder / "usd.sql").write_text(USD)
    (folder / "unused.sql").write_text(procedure("insert into totals (id) select id from sales", "unused"))
    pg.harvest(folder)
    called = {(column, "amount", "parsed", "db.public.load") for column in ("amount", "rate")}
    assert (written(pg), gaps(pg)) == (called | {("id", "id", "declared", "db.public.unused")}, [])
    (folder / "unused.sql").unlink()
    pg.harvest(folder)
    assert written(pg) == called


@pytest.mark.parametrize("is_namesake", [False, True])
def test_a_file_explains_an_earlier_call_though_the_log_defines_its_name(pg, is_namesake):
    load = procedure("insert into totals (id) select id from sales")
    pg.run(*([procedure("null", "dev.load"), "call load()"] if is_namesake else ["call load()", load]))
    pg.run("select 1", after=timedelta(days=5))
    pg.harvest()
    (pg.folder / "load.sql").write_text(load)
    pg.harvest(pg.folder / "load.sql")
    assert gaps(pg) == []


def test_a_dump_given_as_the_catalog_brings_its_triggers(tmp_path):
    pg, dump = Warehouse(tmp_path, "postgres"), tmp_path / "schema.sql"
    dump.write_text("""
        create table public.sales (id int); create table public.audit (id int);
        create function public.noted() returns trigger language plpgsql
            as $$ begin insert into audit values (new.id); return new; end $$;
        create trigger noted after insert on public.sales for each row execute function public.noted();""")
    pg.run("insert into sales values (1)")
    assert pg.harvest("--catalog", dump)["catalog_tables"] == 2
    assert (written(pg), gaps(pg)) == ({("id", "id", "parsed", "db.public.noted")}, [])


def test_children_know_the_variables_and_clear_the_gap_of_a_call(tmp_path):
    bq = Warehouse(tmp_path, "bigquery", tables=TABLES)
    child = "insert into public.totals (id, amount) select id, best from public.sales"
    bq.run(
        f"""create procedure public.load(best int64) begin
              {child}; execute immediate format('delete from %s where true', 'x');
            end"""
    )
    script = "declare top int64 default (select max(rate) from public.rates); call public.load(top)"
    bq.run(script)
    bq.harvest()
    assert [reason for reason, _ in gaps(bq)] == ["dynamic_sql"]
    parent = bq.run(script, after=timedelta(days=1))
    bq.run(child, after=timedelta(seconds=-1), parent_id=parent)
    bq.harvest()
    assert gaps(bq) == []
    assert written(bq) == {
        ("id", "id", "parsed", "db.public.load"),
        ("rate", "amount", "parsed", "db.public.load"),
    }


def test_declaring_a_routines_lineage_clears_its_gap_and_no_other(pg):
    pg.run("create procedure guess() language plpython3u as $$ pass $$", "call guess()", "call other()")
    assert pg.harvest()["gaps"] == 2
    declared = pg.folder / "lineage.yaml"
    declared.write_text("- {from: sales.id, to: totals.id, job: guess}")
    assert pg.harvest(declared)["gaps"] == 1
    assert gaps(pg) == [("procedure_call", "other")]
