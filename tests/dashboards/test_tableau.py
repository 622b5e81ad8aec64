"""Tableau's workbooks and data sources."""

import zipfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from harvester.errors import HarvesterError
from harvester_connectors import tableau
from harvester_connectors.tableau.formulas import mentions
from tests.support.cli import cli, sql
from tests.support.projects import edges, gaps, resolved

FILES = Path(__file__).parent / "tableau"
WORKBOOK, TARGETS = FILES / "Sales.twb", FILES / "Sales Targets.tds"


def lineage(*paths):
    return resolved([project for path in paths for project in tableau.read(path)])


@pytest.fixture(scope="module")
def sales():
    return lineage(WORKBOOK, TARGETS)


def into(found, table):
    return {edge.replace(f"> {table}.", "> ") for edge in found if f"> {table}." in edge}


def test_fields_come_from_tables_custom_sql_and_each_other(sales):
    assert into(edges(sales), "Sales.Orders") == {
        "DW.SALES.ORDERS.ID > ID",
        "DW.SALES.ORDERS.AMOUNT > Net [USD]",
        "DW.SALES.ORDERS.STATUS > STATUS",
        "DW.CRM.PEOPLE.ID > ID (People)",
        "DW.CRM.PEOPLE.MAIL > EMAIL",
        "DW.SALES.RETURNS.ORDER_ID > ORDER_ID",
        "DW.SALES.RETURNS.* > RETURNS (Count)",
        "Sales.Orders.Net [USD] > Paid",
        "Sales.Orders.ID > id",
        "Sales.Orders.STATUS > Stage",
        "Sales.Orders.EMAIL > Friends",
        "Sales.Orders.EMAIL > Calculation_3",
    }
    assert gaps(sales) == {"Sales.Orders.Broken unknown_field"}


def test_joins_relationships_and_filters_decide_the_rows(sales):
    assert into(edges(sales, "indirect"), "Sales.Orders") == {
        "DW.SALES.ORDERS.BUYER > * join",
        "DW.CRM.PEOPLE.ID > * join",
        "DW.SALES.ORDERS.ID > * join",
        "DW.SALES.RETURNS.ORDER_ID > * join",
        "DW.CRM.PEOPLE.AGE > * filter",
        "DW.CRM.PEOPLE.TIER > * filter",
        "Sales.Orders.Stage > * filter",
        "Sales.Orders.STATUS > Paid conditional",
    }


@pytest.mark.parametrize("view", ["Sales.Overview", "Sales.Story"])
def test_a_chart_has_what_is_on_its_shelves(sales, view):
    assert into(edges(sales) | edges(sales, "indirect"), view) == {
        "Sales.Orders.Paid > Revenue",
        "Sales.Orders.id > Revenue",
        "Sales.Orders.Calculation_3 > Revenue",
        "Sales.Orders.RETURNS (Count) > Tip",
        "Sales.Orders.STATUS > Revenue filter",
        "Sales.Orders.Calculation_3 > Revenue sort",
        "Sales.Orders.ID > Revenue sort",
    }


def test_a_sheet_on_no_dashboard_is_a_view_of_its_own(sales):
    views = {n["table_name"]: (n["kind"], n["url"]) for n in sales.nodes if "column_name" not in n}
    assert views["Sales.Progress"] == ("worksheet", None)
    assert views["Sales.Overview"] == ("dashboard", "/t/shop/views/Sales/Overview")
    assert not {"Sales.Revenue", "Sales.Tip", "Sales.Parameters"} & set(views)


def test_a_published_source_is_followed_once_its_file_is_there(sales):
    published = "SalesTargets (published).Sales Targets"
    assert edges(sales) >= {
        f"plan.public.targets.goal > {published}.Goal",
        f"{published}.Goal > {published}.Stretch",
        f"{published}.Stretch > Sales.Goals.Renamed here",
        "Sales.Goals.Renamed here > Sales.Goals.Reached",
        "Sales.Orders.Paid > Sales.Goals.Reached",
        "Sales.Goals.Reached > Sales.Progress.Progress",
    }
    assert "Sales.Goals.Renamed here unknown_field" in gaps(lineage(WORKBOOK))


def table(name, alias="r"):
    return f"<relation name='{alias}' table='{name}' type='table'/>"


PIVOT = "<groups><group name='a'><field name='[w].[x]'/><field name='[w].[y]'/></group></groups>"
POSTGRES = "class='postgres' dbname='d'"


@pytest.mark.parametrize(
    ("connection", "relation", "sources", "reason"),
    [
        ("class='bigquery' CATALOG='p' project='bill'", table("[q-1.s].[t]"), ["q-1.s.t.a"], None),
        ("class='bigquery' CATALOG='p' project='bill'", table("[s].[t]"), ["p.s.t.a"], None),
        ("class='sqlserver' dbname='d'", table("[dbo].[t]]x]"), ["d.dbo.t]x.a"], None),
        ("class='mysql' dbname='d'", table("[t]"), ["d.t.a"], None),
        ("class='excel-direct' dbname='/home/x'", table("[Sheet1$]"), [], None),
        ("class='hyper' dbname='/home/x'", table("[Extract].[Extract]"), [], "sources_unknown"),
        (POSTGRES, "<relation name='r' type='stored-proc'/>", [], "procedure_call"),
        (POSTGRES, "<relation name='r' type='batch-union'/>", [], "not_followed"),
        (
            POSTGRES,
            "<relation name='r' type='text'>select a from s.t where (</relation>",
            ["d.s.t.*"],
            "not_followed",
        ),
        (
            POSTGRES + " one-time-sql='create temp table x as select b a from s.t'",
            table("[x]"),
            ["d.s.t.b"],
            None,
        ),
        (
            POSTGRES,
            f"<relation name='r' type='union'>{table('[s].[t]', 't')}{table('[s].[u]', 'u')}</relation>",
            ["d.s.t.a", "d.s.u.a"],
            None,
        ),
        (
            POSTGRES,
            f"<relation name='r' type='pivot'>{PIVOT}{table('[s].[t]', 'w')}</relation>",
            ["d.s.t.x", "d.s.t.y"],
            None,
        ),
        (
            POSTGRES,
            f"<relation type='join'>{table('[s].[t]', 't')}{table('[s].[u]', 'u')}</relation>",
            ["d.s.t.*", "d.s.u.*"],
            "ambiguous_column",
        ),
    ],
)
def test_each_kind_of_relation(tmp_path, connection, relation, sources, reason):
    path = tmp_path / "x.tds"
    path.write_text(
        f"<datasource><connection {connection}>{relation}</connection><column name='[a]'/></datasource>"
    )
    rows = lineage(path)
    assert sorted(edge.split(" > ")[0] for edge in edges(rows)) == sources
    assert {gap["reason"] for gap in rows.doubts} == ({reason} if reason else set())


def test_sql_in_a_formula_is_resolved(tmp_path):
    formula = "RAWSQL_INT(&quot;b + %1&quot;, [a])"
    columns = f"<column name='[a]'/><column name='[c]'><calculation formula='{formula}'/></column>"
    path = tmp_path / "x.tds"
    path.write_text(
        f"<datasource><connection {POSTGRES}>{table('[s].[t]')}</connection>{columns}</datasource>"
    )
    assert into(edges(lineage(path)), "x (published).x") == {
        "d.s.t.a > a",
        "d.s.t.b > c",
        "x (published).x.a > c",
    }


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (" [a]]b] ", "a]b:identity"),
        ("{FIXED [a], [b] : MAX([c])} - MAX([d], [e])", "a:gro b:gro c:agg d:tra e:tra"),
        ("IIF([a] > ZN([b]), [c], [d])", "a:con b:con c:tra d:tra"),
        ("case [a] when 1 then sum([b]) else [c] end + [d]", "a:con b:agg c:tra d:tra"),
        ("IF(IF [a] THEN [b] END) THEN([c]) ELSEIF [d] THEN [e] END", "a:con b:con c:tra d:con e:tra"),
        ("'it''s [x]' + /* [y] */ Sales + \"[z]", "Sales:tra"),
    ],
)
def test_what_each_name_does_in_a_formula(formula, expected):
    found = [f"{one.parts[-1]}:{one.transform}" for one in mentions(formula, {"Sales"})]
    assert [
        text[: len(short)] for text, short in zip(found, expected.split(), strict=True)
    ] == expected.split()


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


ENTITY = "<!DOCTYPE workbook [<!ENTITY a 'aa'><!ENTITY b '&a;&a;'>]><workbook>&b;</workbook>"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.twb", lambda: ENTITY.encode(), "entities"),
        ("a.twb", lambda: ENTITY.encode("utf-16"), "entities"),
        ("a.twb", lambda: WORKBOOK.read_bytes()[:2000], "damaged XML"),
        ("a.twb", lambda: b"<?xml version='1.0' encoding='none'?><workbook/>", "damaged XML"),
        ("a.tds", lambda: b"", "damaged XML"),
        ("a.twb", lambda: b"<html/>", "neither"),
        ("a.twb", lambda: b"<a>" * 1000, "nested"),
        ("a.twbx", lambda: b"PK\x03\x04", "cannot be read"),
        ("a.twbx", lambda: {"a.hyper": b""}, "holds no .twb"),
        ("a.twbx", lambda: {"a.twb": b" " * (65 << 20)}, "once unpacked"),
        ("a.twb", lambda: b"<workbook" + b"".join(b" a%d=''" % n for n in range(60_000)), "attributes"),
        ("a.twb", lambda: b"<workbook>" + b"".join(b"<a a%d=''/>" % n for n in range(30_000)), "attributes"),
        ("a.tdsx", lambda: {"a.tds": b"<a/>" * 4_000_000}, "tags"),
    ],
)
def test_a_damaged_or_hostile_file_is_refused(tmp_path, name, content, message):
    path, given = tmp_path / name, content()
    zipped(path, given) if isinstance(given, dict) else path.write_bytes(given)
    with pytest.raises(HarvesterError, match=message):
        lineage(path)


def test_a_harvest_reaches_the_dashboard_and_keeps_no_host_login_or_value(tmp_path):
    folder, lake = tmp_path / "bi", tmp_path / "lake"
    folder.mkdir()
    zipped(folder / "Sales.twbx", {"Sales.twb": WORKBOOK.read_bytes(), "Data/x.hyper": b"secret"})
    zipped(folder / "Sales Targets.tdsx", {"any.tds": TARGETS.read_bytes()})
    cli("harvest", folder, "--lake", lake)
    reached = cli("impact", "targets.goal", "--lake", lake, "--format", "json").json["dashboards"]
    assert [one["title"] for one in reached] == ["Progress"]
    assert sql(lake, "SELECT DISTINCT expression FROM column_edges WHERE target_column = 'Reached'") == [
        ("[Orders].[Paid] / SUM([Renamed here])",)
    ]
    stored = str([pq.read_table(path).to_pylist() for path in lake.rglob("*.parquet")])
    assert "Calculation_3" in stored
    assert "secret" not in stored.lower()
