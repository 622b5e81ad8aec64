"""Power BI's models and reports, written small."""

import io
import json
import sqlite3
import struct
import zipfile

import pytest
from pyarrow import parquet
from xpress9 import Xpress9

from harvester.errors import HarvesterError
from harvester.records import Project
from harvester_connectors import powerbi
from harvester_connectors.powerbi.model import Model
from tests.support.cli import cli
from tests.support.projects import edges, gaps, resolved

ORDERS = 'Sql.Database("db.internal", "dw"){[Schema="s",Item="orders"]}[Data]'
USERS = ORDERS.replace("orders", "users")
SNOWFLAKE = 'Snowflake.Databases("acme.snowflakecomputing.com", "WH"){[Name="DW",Kind="Database"]}[Data]'


def table(name, query, *columns, kind="m", **more):
    return {
        "name": name,
        "columns": [{"name": one.split("[")[-1].rstrip("]"), "sourceColumn": one} for one in columns],
        "partitions": [{"source": {"type": kind, "expression": query}}],
        **more,
    }


def lineage(*tables, **more):
    return resolved([Project("powerbi", "p", tuple(Model({"tables": list(tables), **more}).nodes()))])


def into(rows, name, column):
    """The sources of a field, or with None of a table's rows, each with its transform."""
    own = (e for e in rows.edges if (e["target_table"], e["target_column"]) == (name, column))
    return {
        f"{e['source_table']}.{e['source_column'] or '*'} {e['transform']}" for e in own if e["source_table"]
    }


def kusto(query):
    return f'AzureDataExplorer.Contents("cluster", "k", "{query}")'


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (ORDERS, "dw.s.orders.x identity"),
        (
            SNOWFLAKE + '{[Name="S",Kind="Schema"]}[Data]{[Name=Shared,Kind="View"]}[Data]',
            "DW.S.V.x identity",
        ),
        ('AmazonRedshift.Database("h", "d"){[Name="s"]}[Data]{[Name="t"]}[Data]', "d.s.t.x identity"),
        (
            'GoogleBigQuery.Database(){[Name="p"]}[Data]{[Name="d",Kind="Schema"]}[Data]'
            '{[Name="t",Kind="Table"]}[Data]',
            "p.d.t.x identity",
        ),
        ('Databricks.Catalogs("h", "w"){[Item="t",Schema="s",Catalog="c"]}[Data]', "c.s.t.x identity"),
        (f'Value.NativeQuery({SNOWFLAKE}, "select ""a"" as x#(lf)from s." & Shared)', "DW.S.V.a identity"),
        (
            'Sql.Database("h", "dw", [Query="select a x from s.t where d > " & Date.ToText(Missing)])',
            "dw.s.t.a identity",
        ),
        (
            f'let #"a b" = {ORDERS}, c = Table.RenameColumns(#"a b", {{"a", "x"}}) in c',
            "dw.s.orders.a identity",
        ),
        (
            f'Table.AddColumn({ORDERS}, "x", each if [is paid] then [a] * 2 else null)',
            "dw.s.orders.a transformation, dw.s.orders.is paid conditional",
        ),
        (f'Table.Group({ORDERS}, "k", {{"x", each List.Sum([a])}})', "dw.s.orders.a aggregation"),
        (f"Table.Combine({{{ORDERS}, {USERS}}})", "dw.s.orders.x identity, dw.s.users.x identity"),
        (
            f'Table.ExpandTableColumn(Table.NestedJoin({ORDERS}, "u", {USERS}, "id", "n"),'
            '"n", {"a"}, {"x"})',
            "dw.s.users.a identity",
        ),
        (
            f'let f = (t as table) => Table.DuplicateColumn(t, "a", "x") in f({USERS})',
            "dw.s.users.a identity",
        ),
        (f"Table.TransformColumnNames({ORDERS}, each Text.Lower(_))", "dw.s.orders.x identity"),
        (
            f'Table.Pivot({ORDERS}, {{"x"}}, "k", "v", List.Sum)',
            "dw.s.orders.k conditional, dw.s.orders.v aggregation",
        ),
        (
            f'let t = {ORDERS}[[id], [k], [v]] in Table.Pivot(t, List.Distinct(t[k]), "k", "v")',
            "dw.s.orders.k conditional, dw.s.orders.v transformation",
        ),
        (
            f'let t = {ORDERS}[[x], [k], [v]] in Table.Pivot(t, List.Distinct(t[k]), "k", "v")',
            "dw.s.orders.x identity",
        ),
        (f'Table.RenameColumns({ORDERS}, List.Zip({{{{"a"}}, {{"x"}}}}))', "dw.s.orders.a identity"),
        (
            f'Table.RenameColumns({ORDERS}, List.Transform({{"_x"}}, each {{_, Text.Replace(_, "_", "")}}))',
            "dw.s.orders._x identity",
        ),
        (
            'Value.NativeQuery(Databricks.Catalogs("h", "w", [Catalog="other", Database="s"])'
            '{[Name="c",Kind="Database"]}[Data], "select x from t")',
            "c.s.t.x identity",
        ),
        ('Odbc.Query("driver=Snowflake;database=D;schema=S", "select x from t")', "D.S.T.X identity"),
        ('Table.PromoteHeaders(Csv.Document(File.Contents("a.csv")))', ""),
        (kusto("let a = T | extend y = tostring(p.q); a | summarize x = max(y) by k"), "k.T.p aggregation"),
        (kusto("T | project k | join (U | project k, x = ['a b']) on k"), "k.U.a b identity"),
        (kusto("let n = 1; union T, U | project x = a * n"), "k.T.a transformation, k.U.a transformation"),
    ],
)
def test_a_query_is_followed_to_its_columns(query, expected):
    shared = [{"name": "Shared", "expression": '"V" meta [IsParameterQuery=true]'}]
    rows = lineage(table("T", query, "x"), expressions=shared)
    assert ", ".join(sorted(into(rows, "p.T", "x"))) == expected
    assert not rows.doubts


@pytest.mark.parametrize(
    ("query", "tables", "reason"),
    [
        (f'Table.Pivot({ORDERS}, List.Distinct({ORDERS}[k]), "k", "v")', {"dw.s.orders"}, "schema_unknown"),
        (f"Table.TransformColumnNames({ORDERS}, Text.Clean)", {"dw.s.orders"}, "not_followed"),
        (kusto("T | evaluate bag_unpack(p)"), {"k.T"}, "not_followed"),
        (kusto("T | join U on k"), {"k.T", "k.U"}, "not_followed"),
        (ORDERS.replace('"orders"', "null"), set(), "dynamic_sql"),
        ('Sql.Database("h", "dw", [Query="EXEC report"])', set(), "procedure_call"),
        ("let a = (", set(), "not_followed"),
        ("let a = b, b = a in a", set(), "not_followed"),
        ("(" * 50_000, set(), "too_complex"),
        (
            'let a0 = "x",' + ",".join(f"a{n + 1} = a{n} & a{n}" for n in range(60)) + " in a60",
            set(),
            "too_complex",
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_a_query_that_is_not_followed_keeps_its_tables_and_costs_only_itself(query, tables, reason):
    rows = lineage(table("T", query, "x"), table("U", USERS, "id"))
    assert edges(rows) == {f"{one}.* > p.T.x" for one in tables} | {"dw.s.users.id > p.U.id"}
    assert gaps(rows) == {f"p.T.x {reason}"}


def test_a_test_of_which_first_rows_to_keep_is_a_filter():
    rows = lineage(table("T", f"Table.FirstN({ORDERS}, each [paid])", "x"))
    assert into(rows, "p.T", None) == {"dw.s.orders.paid filter"}


def test_a_table_that_was_deleted_is_named_as_such():
    rows = lineage(table("T", ORDERS, "x", measures=[{"name": "m", "expression": "SUM(Gone[a])"}]))
    assert [gap["detail"] for gap in rows.doubts] == ["p has no Gone"]


def test_a_function_of_the_database_gives_its_columns_and_a_gap():
    rows = lineage(table("T", f"{ORDERS}(2026)", "x"))
    assert edges(rows) == {"dw.s.orders.x > p.T.x"}
    assert gaps(rows) == {"p.T.* sources_unknown"}


def test_filters_joins_relationships_and_roles_decide_rows():
    query = f'Table.NestedJoin(Table.SelectRows({ORDERS}, each [paid]), "u", {USERS}, "id", "n")'
    rows = lineage(
        table("T", query, "u"),
        table("U", USERS, "id", "land"),
        relationships=[{"fromTable": "T", "fromColumn": "u", "toTable": "U", "toColumn": "id"}],
        roles=[{"tablePermissions": [{"name": "U", "filterExpression": '[land] = "SE"'}]}],
    )
    joins = {f"{one} join" for one in ("dw.s.orders.u", "dw.s.users.id", "p.T.u", "p.U.id")}
    assert into(rows, "p.T", None) == {"dw.s.orders.paid filter", *joins}
    assert into(rows, "p.U", None) == {"p.U.land filter"}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("sum('t'[A]) // [b]\n & \"[b]\"", "T.a aggregation"),
        ("[Total] / 2", "U.Total transformation"),
        ("COUNTROWS(FILTER(U, [c] > 1))", "U.* aggregation, U.c filter"),
        (
            "CALCULATE([Total], T[b] = 1, USERELATIONSHIP(T[a], U[c]))",
            "T.a join, T.b filter, U.Total transformation, U.c join",
        ),
        ("VAR U = MAX(T[b]) VAR v = [Total] RETURN IF(U > 1, v)", "T.b conditional, U.Total transformation"),
        ('SUMX(ADDCOLUMNS(VALUES(T[b]), "a", [Total]), [a])', "T.b group_by, U.Total aggregation"),
        ("MAX(T[a].[Year])", "T.a aggregation"),
        ("VAR unread = SUM(T[a]) RETURN 1", "T.a conditional"),
        ("Doubled(T[a])", "T.a transformation, T.b transformation"),
    ],
)
def test_a_measure_uses_what_its_dax_names(formula, expected):
    rows = lineage(
        table("T", ORDERS, "a", "b", measures=[{"name": "m", "expression": formula}]),
        table("U", USERS, "c", measures=[{"name": "Total", "expression": "SUM(U[c])"}]),
        functions=[{"name": "Doubled", "expression": "(x) => x * T[b]"}],
    )
    assert ", ".join(sorted(into(rows, "p.T", "m"))).replace("p.", "") == expected
    assert not rows.doubts


@pytest.mark.parametrize(
    ("formula", "reason"),
    [("SUM(T[a]", "not_followed"), ("T[a] + [gone]", "unknown_field"), ("(" * 9000 + "T[a]", "not_followed")],
    ids=["open", "gone", "deep"],
)
def test_a_bad_measure_is_a_gap_and_keeps_what_it_names(formula, reason):
    rows = lineage(table("T", ORDERS, "a", measures=[{"name": "m", "expression": formula}]))
    assert "p.T.a > p.T.m" in edges(rows)
    assert gaps(rows) == {f"p.T.m {reason}"}


def test_each_column_of_a_calculated_table_has_its_own_sources():
    formula = 'UNION(SUMMARIZE(FILTER(T, [c]), T[a], "n", SUM(T[b])), SELECTCOLUMNS(T, "x", [c], "y", 0))'
    rows = lineage(table("T", ORDERS, "a", "b", "c"), table("C", formula, "T[a]", "[n]", kind="calculated"))
    assert into(rows, "p.C", "a") == {"p.T.a transformation", "p.T.c transformation"}
    assert into(rows, "p.C", "n") == {"p.T.b aggregation"}
    assert into(rows, "p.C", None) == {"p.T.c filter", "p.T.a group_by"}


TMDL = """/// What was sold
table 'Bob''s Sales'
	measure Total = ```
			CALCULATE(SUM([Net]),
		[Mail] <> "ann@example.com") // call 555-0100
			```
		formatString: 0
	column Net
		sourceColumn: amount
	column Mail
		sourceColumn: mail
	column Double =
			[Net] * 2
		isHidden
	hierarchy Who
		level Person
			column: Mail
	partition p = m
		source =
				let s = Odbc.Query(
					"Driver={Snowflake};Server=db.internal;Uid=svc_bi;Pwd={hunter2};Database=DW",
					"select a amount, m mail from s.t where m <> 'bob@example.com'")
				in s

table Lake
	column k
		sourceColumn: key
	partition Lake = entity
		source
			entityName: keys
			schemaName: dbo
			expressionSource: Endpoint

expression Endpoint = Sql.Database("db.internal", "house")
"""
SALES = "Bob's Sales"


def field(name, kind="Column", **source):
    return {kind: {"Expression": {"SourceRef": source or {"Entity": SALES}}, "Property": name}}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.fixture
def project(tmp_path):
    title = {"title": [{"properties": {"text": {"expr": {"Literal": {"Value": "'By person'"}}}}}]}
    who = {"Hierarchy": {"Expression": {"SourceRef": {"Entity": SALES}}, "Hierarchy": "Who"}}
    shown = [field("Total", "Measure"), {"HierarchyLevel": {"Expression": who, "Level": "Person"}}]
    visual = {
        "query": {"queryState": {"Y": {"projections": [{"field": one} for one in shown]}}},
        "objects": {"dataPoint": [{"selector": {"data": [field("Long gone")]}}]},
        "visualContainerObjects": title,
    }
    filters = {"filters": [{"field": field("Double"), "filter": {"Literal": {"Value": "'cy@example.com'"}}}]}
    pages = "Shop.Report/definition/pages"
    files = {
        "Shop.pbip": {"artifacts": [{"report": {"path": "Shop.Report"}}]},
        "Shop.SemanticModel/definition/tables/all.tmdl": TMDL,
        "Shop.Report/definition.pbir": {"datasetReference": {"byPath": {"path": "../Shop.SemanticModel"}}},
        f"{pages}/1/page.json": {"displayName": "Lake", "filterConfig": filters},
        f"{pages}/1/visuals/a/visual.json": {"visual": visual},
        f"{pages}/1/visuals/b/visual.json": {"visual": {"visualType": "image"}},
    }
    write(tmp_path / "bi", files)
    return tmp_path / "bi"


def read(path):
    return list(powerbi.read(powerbi.project_of(path, None)))


@pytest.mark.parametrize(
    "given", ["Shop.pbip", "Shop.Report", "Shop.SemanticModel/definition/tables/all.tmdl"]
)
def test_any_part_of_a_project_stands_for_the_whole(project, given):
    rows = resolved(read(project / given))
    assert {edge.replace(f"Shop.{SALES}.", "") for edge in edges(rows)} == {
        "DW.S.T.A > Net",
        "DW.S.T.M > Mail",
        "Net > Total",
        "Net > Double",
        "Mail > Who.Person",
        "house.dbo.keys.key > Shop.Lake.k",
        "Total > Shop.Report.Lake.By person",
        "Who.Person > Shop.Report.Lake.By person",
    }
    assert into(rows, "Shop.Report.Lake", None) == {f"Shop.{SALES}.Double filter"}
    assert not rows.doubts


def test_a_harvest_reaches_the_page_and_keeps_no_host_login_or_literal(project, tmp_path):
    lake = tmp_path / "lake"
    cli("harvest", project, "--lake", lake)
    (page,) = cli("impact", "DW.S.T.A", "--lake", lake, "--format", "json").json["dashboards"]
    assert "By person" in str(page)
    stored = "".join(str(parquet.read_table(file).to_pylist()) for file in lake.rglob("*.parquet"))
    assert "CALCULATE(SUM([Net])" in stored
    assert not [
        word for word in ("internal", "svc_bi", "hunter2", "example.com", "555-01") if word in stored.lower()
    ]


def test_a_damaged_file_is_a_gap_and_the_rest_is_read(project):
    cut = {
        "Shop.Report/definition/pages/1/visuals/b/visual.json": '{"visual": {',
        "Shop.SemanticModel/definition/tables/bad.tmdl": "<<<<<<< HEAD\n",
    }
    write(project, cut)
    found, notice = read(project / "Shop.pbip")
    assert "tables/bad.tmdl from line 1" in notice.message
    rows = resolved([found])
    assert gaps(rows) == {
        "Shop.Report.Lake.damaged visual not_followed",
        'Shop."tables/bad.tmdl".* not_followed',
    }
    assert len(edges(rows)) == 8


def layout(entity):
    total = {"Aggregation": {"Expression": field("Net", Source="s")}, "Name": "Sum(Old.Name)"}
    query = {
        "From": [{"Name": "s", "Entity": entity}],
        "Select": [total, field("Twice", "Measure", Source="s")],
    }
    config = json.dumps({"singleVisual": {"visualType": "card", "prototypeQuery": query}})
    own = [
        {"entities": [{"name": entity, "measures": [{"name": "Twice", "expression": f"{entity}[Net] * 2"}]}]}
    ]
    page = {"displayName": "One", "visualContainers": [{"config": config, "filters": "[]"}]}
    return {"config": json.dumps({"modelExtensions": own}), "sections": [page]}


def zipped(target, members):
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(
                name, content if isinstance(content, bytes) else json.dumps(content).encode("utf-16-le")
            )
    return target


def test_a_report_joins_the_published_model_that_it_names(tmp_path):
    pointer = {"byConnection": {"connectionString": 'Data Source="powerbi://a;b";Initial Catalog=Shop'}}
    files = {
        "Shop/model.bim": {"model": {"tables": [table("T", ORDERS, "Net")]}},
        "Shop.Report/definition.pbir": {"datasetReference": pointer},
        "Shop.Report/report.json": layout("T"),
    }
    write(tmp_path, files)
    report = read(tmp_path / "Shop.Report")
    assert "Shop (report).One.card of Net, Twice unknown_field" in gaps(resolved(report))
    rows = resolved(report + read(tmp_path / "Shop/model.bim"))
    used = {"Shop.T.Net aggregation", "Shop (report).Report measures.Twice identity"}
    assert into(rows, "Shop (report).One", "card of Net, Twice") == used
    assert not rows.doubts


def data_model(kind=4, query=ORDERS):
    db = sqlite3.connect(":memory:")
    db.executescript(
        "CREATE TABLE [Table] AS SELECT 1 ID, 'T' Name;"
        "CREATE TABLE [Column] AS SELECT 2 ID, 1 TableID, 'Net' ExplicitName, 1 Type, 'Net' SourceColumn;"
        "CREATE TABLE [Partition] (ID, TableID, Type, QueryDefinition)"
    )
    db.execute("INSERT INTO [Partition] VALUES (3, 1, ?, ?)", (kind, query))
    content, packer = b"rows of data " * 99 + db.serialize(), Xpress9()
    db.close()
    stream = "This backup was created using XPress9 compression.\0".encode("utf-16-le")
    for block in (content[:1295], content[1295:]):  # the cut is inside SQLite's first words
        packed = packer.compress(block, len(block) + 1000)
        stream += struct.pack("<2I", len(block), len(packed)) + packed
    return stream


def mashup():
    package = zipped(io.BytesIO(), {"Formulas/Section1.m": f"section S; shared Q = {ORDERS};".encode()})
    return struct.pack("<2I", 0, len(package.getvalue())) + package.getvalue()


@pytest.mark.parametrize(
    ("name", "members"),
    [
        ("A.pbit", lambda: {"DataModelSchema": {"model": {"tables": [table("T", [ORDERS], "Net")]}}}),
        ("A.pbix", lambda: {"DataModel": data_model()}),
        ("A.pbix", lambda: {"DataModel": data_model(1, "SELECT * FROM [Q]"), "DataMashup": mashup()}),
    ],
)
def test_a_zip_holds_a_model_and_its_report(tmp_path, name, members):
    rows = resolved(read(zipped(tmp_path / name, members() | {"Report/Layout": layout("T")})))
    assert {"dw.s.orders.Net > A.T.Net", "A.T.Net > A.Report.One.card of Net, Twice"} < edges(rows)
    assert not rows.doubts


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        (lambda: {"DataModelSchema": bytes(65 << 20)}, "over the limit of 64 MB"),
        (lambda: {"DataModelSchema": b"[" * 100_000}, "not Power BI's JSON"),
        (lambda: {"DataModelSchema": b'{"model": [' + b"[]," * 1_100_000}, "over the limit of 2,000,000"),
        (lambda: {"DataModel": data_model()[:-20]}, "damaged"),
        (lambda: {"DataModel": data_model()[:102] + struct.pack("<2I", 2**32 - 1, 9)}, "damaged"),
        (lambda: {"other": b""}, "neither a model nor a report"),
    ],
)
def test_a_hostile_file_is_refused(tmp_path, members, cause):
    with pytest.raises(HarvesterError, match=cause):
        read(zipped(tmp_path / "A.pbix", members()))
