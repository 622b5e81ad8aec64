"""Runs the cases in cases.sql, as they are written and as a harvest sees them."""

import re
from pathlib import Path

import pytest

from harvester import analyze
from harvester.masking.mask import mask

_, *PIECES = re.split(r"\n\n-- (\w+): (.*)\n", Path(__file__).with_name("cases.sql").read_text())
CASES = [
    pytest.param(*PIECES[n : n + 3 : 2], id=": ".join(PIECES[n : n + 2])) for n in range(0, len(PIECES), 3)
]


def shown(edge):
    target = ".".join(filter(None, (edge.target_column, edge.target_field)))
    source = ".".join(
        filter(None, (edge.source_table.rpartition(".")[2], edge.source_column, edge.source_field))
    )
    marks = ["="] * edge.keeps_fields + [f"!{field}" for field in edge.except_fields]
    return " ".join([target, "<-" if edge.kind == "direct" else "<~", source, *marks]).strip().lower()


def edges(sql, dialect, tables=None):
    found = analyze(sql, dialect, "db", "public", tables).field_edges
    return {shown(edge) for edge in found if edge.target_table.lower() == "db.public.z"}


@pytest.mark.parametrize(("dialect", "text"), CASES)
def test_case(dialect, text):
    expected = set(re.search(r"-- expect: (.*)", text)[1].split("; "))
    typed = re.findall(r"-- table: (\w+) (.*)", text)
    tables = {
        f"db.public.{name}": dict(re.findall(r"(\w+):(\w+(?:<.*?>(?= \w+:[A-Z]|$))?)", columns))
        for name, columns in typed
    }
    assert edges(text, dialect, tables) == expected
    assert edges(mask(text, dialect), dialect, tables) == expected


def test_a_masked_key_is_an_unknown_field():
    sql = "CREATE TABLE z AS SELECT raw['users']['ann@example.com']['age'] AS a FROM t"
    assert edges(mask(sql, "snowflake"), "snowflake") == {"a <- t.raw.users"}


def test_a_copy_of_a_large_struct_is_one_edge():
    tables = {"db.public.t": {"s": f"STRUCT<{', '.join(f'f{n} INT64' for n in range(2000))}>"}}
    sql = "CREATE TEMP TABLE w AS SELECT * FROM t UNION ALL SELECT * FROM t;"
    sql += "CREATE TABLE z AS SELECT ANY_VALUE(s) s FROM w"
    assert edges(sql, "bigquery", tables) == {"s <- t.s ="}


def test_a_struct_that_doubles_at_every_step_flows_whole():
    steps = "".join(
        f", c{n + 1} AS (SELECT STRUCT(s AS a, s AS b, s AS c) AS s FROM c{n})" for n in range(30)
    )
    assert edges(f"CREATE TABLE z AS WITH c0 AS (SELECT s FROM t){steps} FROM c30", "duckdb") == {"s <- t.s"}


def test_a_field_has_its_own_expression_through_a_scratch_table():
    sql = """CREATE TEMP TABLE w AS SELECT STRUCT(x + 1 AS a, x * 2 AS b) AS s FROM t;
        CREATE TABLE z AS SELECT ABS(s.a) AS a, s.b FROM w"""
    found = analyze(sql, "bigquery").field_edges
    assert {edge.target_column: edge.expression for edge in found} == {"a": "ABS((x + 1))", "b": "x * 2"}
