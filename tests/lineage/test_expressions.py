"""An edge's expression changes when the logic does, and only then."""

import pytest

from harvester import analyze
from harvester.lineage.compose import compose, merge_edges
from harvester.lineage.model import Edge

TABLES = {"t": ["a", "b", "c"], "u": ["a", "x"]}


def expressions(query, dialect="snowflake"):
    lineage = analyze(f"CREATE TABLE z AS {query}", dialect, tables=TABLES)
    assert not lineage.gaps
    return {(edge.source_column, edge.transform): edge.expression for edge in lineage.edges}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT a AS v FROM t", None),
        ("SELECT a + 00 || '?' AS v FROM t", "a + ? || ?"),
        ("SELECT ((a+b))*2 v FROM t k", "(a + b) * 2"),
        ("WITH k AS (SELECT a - b AS d FROM t) SELECT 1 - d AS v FROM k", "1 - (a - b)"),
        ("SELECT t.a - u.a + x AS v FROM t, u", "t.a - u.a + x"),
        ("SELECT datediff(day, a, b) AS v FROM t", "DATEDIFF(DAY, a, b)"),
        ("SELECT a:doc.items[0].id::int AS v FROM t", "CAST(a:doc.items[0].id AS INT)"),
        (
            "SELECT sum(a) OVER (PARTITION BY b ORDER BY c DESC) v FROM t",
            "SUM(a) OVER (PARTITION BY b ORDER BY c DESC)",
        ),
        ("SELECT CASE b WHEN 1 THEN a END AS v FROM t", "CASE WHEN b = 1 THEN a END"),
    ],
)
def test_text(query, expected):
    assert [text for (column, _), text in expressions(query).items() if column == "a"] == [expected]


def test_a_filter_carries_the_conjunct_that_holds_its_column():
    found = expressions("SELECT a FROM t WHERE b > a AND (c IS NULL OR c < a)")
    assert found["b", "filter"] == "b > a"
    assert found["c", "filter"] == "c IS NULL OR c < a"


def test_the_length_of_a_list_of_masked_constants_is_no_change():
    assert expressions("SELECT a FROM t WHERE b IN ('?')") == expressions(
        "SELECT a FROM t WHERE b IN ('?', '?')"
    )


@pytest.mark.parametrize(
    ("dialect", "before", "after"),
    [
        ("snowflake", "a * 1.1", "a * 1.2"),
        ("snowflake", "a + b", "a - b"),
        ("snowflake", "iff(a, 1, 2)", "iff(a, 1, 3)"),
        ("snowflake", "rank() OVER (ORDER BY a)", "row_number() OVER (ORDER BY a)"),
        ("snowflake", "a - (b - c)", "a - b - c"),
        ("snowflake", "floor(a)", "ceil(a)"),
        ("snowflake", "a:x", "a:y"),
        ("snowflake", "a::number(10, 2)", "a::number(10, 0)"),
        ("snowflake", "a LIKE b", "a NOT LIKE b"),
        ("snowflake", "count(a)", "count(DISTINCT a)"),
        ("snowflake", "lag(a) OVER (ORDER BY b)", "lag(a) IGNORE NULLS OVER (ORDER BY b)"),
        ("snowflake", "lag(a) OVER (ORDER BY b)", "lag(a) OVER (ORDER BY b NULLS FIRST)"),
        (
            "snowflake",
            "sum(a) OVER (ORDER BY b ROWS 1 PRECEDING)",
            "sum(a) OVER (ORDER BY b ROWS 2 PRECEDING)",
        ),
        ("bigquery", "a.x", "a.y"),
        ("bigquery", "a[OFFSET(0)]", "a[OFFSET(1)]"),
        ("bigquery", "a[OFFSET(1)]", "a[ORDINAL(1)]"),
        ("bigquery", "JSON_VALUE(a, '$.x')", "JSON_VALUE(a, '$.y')"),
        ("bigquery", "CAST(a AS INT64)", "SAFE_CAST(a AS INT64)"),
        ("bigquery", "DATE_ADD(a, INTERVAL 1 DAY)", "DATE_ADD(a, INTERVAL 1 MONTH)"),
        ("bigquery", "EXTRACT(DATE FROM a AT TIME ZONE 'UTC')", "EXTRACT(DATE FROM a AT TIME ZONE 'CET')"),
        ("postgres", "a -> 'x'", "a ->> 'x'"),
        ("postgres", "trim(LEADING FROM a)", "trim(TRAILING FROM a)"),
        ("postgres", "a" + " + b" * 400 + " + 1", "a" + " + b" * 400 + " + 2"),
        ("postgres", "1 + " + "b + " * 400 + "a", "2 + " + "b + " * 400 + "a"),
    ],
    ids=lambda text: text[:40],
)
def test_changed_logic_shows(dialect, before, after):
    assert expressions(f"SELECT {before} AS v FROM t", dialect) != expressions(
        f"SELECT {after} AS v FROM t", dialect
    )


def direct(source, column, transform="identity", expression=None, table="work"):
    return Edge(table, source, column, "direct", transform, expression)


def test_compose_puts_the_inner_expression_in_its_place():
    outer = direct("net", "due", "transformation", "net * ROUND(net) + LEN('net') + other.net")
    inner = direct("a", "net", "aggregation", "SUM(a) - b", table="t")
    text = "(SUM(a) - b) * ROUND(SUM(a) - b) + LEN('net') + other.net"
    assert compose(outer, inner) == direct("a", "due", "aggregation", text, table="t")


def test_compose_keeps_what_only_decides_indirect():
    deciding = Edge("t", "a", "band", "indirect", "conditional", "a > 1")
    assert compose(direct("band", "tier"), deciding) == deciding._replace(column="tier")
    filtering = Edge("work", "band", None, "indirect", "filter", "band = 1")
    assert compose(filtering, direct("a", "band", table="t")) == Edge(
        "t", "a", None, "indirect", "filter", "a = 1"
    )
    assert compose(filtering, Edge(None, None, "band", "constant")) is None


def test_merging_twice_is_merging_once():
    edges = [direct("a", "v", "transformation", text) for text in ("a || '; '", "a + 1")]
    merged = merge_edges(edges)
    assert merged == {direct("a", "v", "transformation", "a + 1; a || '; '")}
    assert merge_edges([*merged, *edges]) == merged


def test_a_variable_is_shown_by_its_name_or_its_value():
    script = "DECLARE vat DEFAULT (SELECT MAX(x) FROM u); CREATE TABLE z AS SELECT a * vat AS v FROM t"
    edges = analyze(script, "bigquery", tables=TABLES).edges
    assert {edge.source_column: edge.expression for edge in edges} == {"a": "a * $VAT", "x": "a * MAX(x)"}


@pytest.mark.parametrize("keys", ["ON t.a = u.a", "USING (a)"])
def test_an_outer_join_differs_from_an_inner_one(keys):
    kinds = ("", "INNER", "LEFT", "left outer", "FULL")
    found = [expressions(f"SELECT x FROM t {kind} JOIN u {keys}")["a", "join"] for kind in kinds]
    assert found == [*["t.a = u.a"] * 2, *["LEFT JOIN ON t.a = u.a"] * 2, "FULL JOIN ON t.a = u.a"]
