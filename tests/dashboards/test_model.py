"""The model that all readers fill."""

import pytest

from harvester.masking.formulas import mask_formula
from harvester.records import CHART, Connection, Field, Node, Problem, Project, Use
from tests.support.projects import edges, gaps, resolved

SNOWFLAKE = Connection("host", "snowflake", "DW")
ORDERS = Node("o", "step", connection=SNOWFLAKE, table=("SALES", "ORDERS"))


def lineage(*nodes):
    return resolved([Project("powerbi", "p", (ORDERS, *nodes))])


def shown(source, *columns):
    return Node("T", "table", inputs=(source,), fields=tuple(Field(name, column=name) for name in columns))


def test_edges_pass_through_steps_and_reach_a_chart():
    paid = Field("", uses=(Use("o", "PAID", "filter"),), formula="[PAID] = 1", language="m")
    renamed = Node(
        "r",
        "step",
        inputs=("o",),
        fields=(Field("Net", column="AMOUNT"),),
        without=("AMOUNT",),
        conditions=(paid,),
    )
    rows = lineage(
        renamed,
        shown("r", "Net", "ID", "AMOUNT"),
        Node("Overview", "dashboard", fields=(Field("By day", CHART, uses=(Use("t", "net"),)),)),
    )
    assert edges(rows) == {
        "DW.SALES.ORDERS.AMOUNT > p.T.Net",
        "DW.SALES.ORDERS.ID > p.T.ID",
        "DW.SALES.ORDERS.* > p.T.AMOUNT",
        "p.T.Net > p.Overview.By day",
    }
    assert edges(rows, "indirect") == {"DW.SALES.ORDERS.PAID > p.T.* filter"}
    assert gaps(rows) == {"p.T.AMOUNT unknown_column"}


def test_a_step_that_is_not_followed_keeps_its_tables():
    rows = lineage(Node("x", "step", inputs=("o",), problem=Problem("Table.Pivot")), shown("x", "A"))
    assert (edges(rows), gaps(rows)) == ({"DW.SALES.ORDERS.* > p.T.A"}, {"p.T.A not_followed"})


def test_sql_may_read_what_was_set_up_before_it():
    setup = ("set x = 1; create temp table tmp as select a + b as c from s.t",)
    rows = lineage(
        Node("q", "step", connection=SNOWFLAKE, sql=("select c from tmp",), setup=setup), shown("q", "C")
    )
    assert edges(rows) == {"DW.S.T.A > p.T.C", "DW.S.T.B > p.T.C"}


def test_a_cycle_of_steps_is_a_gap():
    rows = lineage(Node("a", "step", inputs=("b",)), Node("b", "step", inputs=("a",)), shown("a", "X"))
    assert gaps(rows) == {"p.T.X not_followed"}


def test_a_field_of_another_project_is_found_once_that_is_there():
    chart = Field("c", CHART, uses=(Use("T", "ID", project="P"),))
    report = Project("powerbi", "report", (Node("d", "dashboard", fields=(chart,)),))
    assert gaps(resolved([report])) == {"report.d.c unknown_field"}
    assert "p.T.ID > report.d.c" in edges(
        resolved([report, Project("powerbi", "p", (ORDERS, shown("o", "ID")))])
    )


@pytest.mark.parametrize(
    ("language", "formula", "kept"),
    [
        ("tableau", "IF [it's]]] = 'secret' // secret\n THEN #2001-02-03# ELSE \"secret\" END", "[it's]]]"),
        (
            "dax",
            'CALCULATE(SUM(\'Sales 1\'[a"b]), x = "sec""ret secret") -- secret\n/* secret',
            "'Sales 1'[a\"b]",
        ),
        ("m", 'each [Net] * 20010203 + F([Key="secret"], #"a step", #date(2001,2,3)) & "secret', '#"a step"'),
    ],
)
def test_formulas_keep_names_and_lose_values(language, formula, kept):
    masked = mask_formula(formula, language)
    assert kept in masked
    assert "secret" not in masked
    assert "2001" not in masked
