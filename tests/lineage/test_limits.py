"""Statements as large as warehouses allow resolve, and larger ones are a gap."""

import pytest

from harvester import analyze
from harvester.lineage.model import Column, Context, TableSchema, Write
from harvester.lineage.resolve import resolve
from harvester.lineage.wording import LONGEST
from harvester.masking.mask import MAX_TEXT_BYTES

WIDE = [f"c{number}" for number in range(5000)]


class Catalog:
    def find(self, name):
        columns = {"t": ["a", "b"], "wide": WIDE}.get(name)
        return columns and TableSchema(name, tuple(map(Column, columns)))


def written(query):
    effects = resolve(f"CREATE TABLE z AS {query}", Context("postgres"), Catalog())
    (write,) = (effect for effect in effects if isinstance(effect, Write))
    assert write.table == "z"
    return write


def direct(write):
    return {(edge.source_column, edge.column) for edge in write.edges if edge.kind == "direct"}


def chain(step, start="t", length=500):
    ctes = ", ".join(f"q{n} AS ({step.format(q=f'q{n - 1}', n=n)})" for n in range(1, length))
    return f"WITH q0 AS (SELECT * FROM {start}), {ctes} SELECT a FROM q{length - 1}"


def test_five_thousand_columns():
    write = written(f"SELECT {', '.join(f'{name} + 1 AS {name}' for name in WIDE)} FROM wide")
    assert direct(write) == {(name, name) for name in WIDE}


def test_a_sum_of_five_thousand_terms():
    write = written(f"SELECT {' + '.join(WIDE)} AS total FROM wide")
    assert direct(write) == {(name, "total") for name in WIDE}


def test_a_thousand_union_branches():
    write = written(" UNION ALL ".join(f"SELECT {name} AS v FROM wide" for name in WIDE[:1000]))
    assert direct(write) == {(name, "v") for name in WIDE[:1000]}


@pytest.mark.parametrize("start", ["t", "unlisted"])
@pytest.mark.parametrize(
    "step",
    [
        "SELECT * FROM {q} WHERE b > {n}",
        "SELECT x.a + y.a AS a, x.b FROM {q} x JOIN {q} y ON x.b = y.b",
        "SELECT * FROM {q} UNION ALL SELECT * FROM {q}",
        "SELECT a + 1 AS a FROM {q} UNION ALL SELECT a * 2 FROM {q}",
        "SELECT (SELECT max(a) FROM {q}) + a AS a FROM {q}",
        "SELECT ROW(a, a) AS a FROM {q} UNION ALL SELECT ROW(a, a) FROM {q}",
    ],
)
def test_five_hundred_ctes_that_may_each_read_the_last_twice(step, start):
    write = written(chain(step, start))
    assert direct(write) == {("a", "a")}
    assert not write.gaps
    assert all(len(edge.expression or "") <= LONGEST for edge in write.edges)


def test_a_hundred_nested_subqueries():
    assert direct(written("SELECT a FROM (" * 100 + "SELECT a FROM t" + ") s" * 100)) == {("a", "a")}


def test_nested_calls_of_a_function_that_is_also_a_type():
    assert direct(written("SELECT " + "date(" * 60 + "a" + ")" * 60 + " AS v FROM t")) == {("a", "v")}


@pytest.mark.parametrize("join", ["JOIN wide w{n}", "LEFT JOIN (SELECT 1) w{n}", "JOIN wide w{n}, wide"])
def test_a_hundred_joins_without_a_condition(join):
    joins = " ".join(join.format(n=n) for n in range(100))
    nested = "JOIN wide x JOIN wide y ON y.c1 = x.c2 ON x.c3 = t.b"
    write = written(f"SELECT a, x.c4 FROM t {joins} {nested} {joins} WHERE y.c5 = 1")
    assert direct(write) == {("a", "a"), ("c4", "c4")}
    joined = {edge.source_column for edge in write.edges if edge.transform == "join"}
    assert (joined, write.gaps) == ({"b", "c1", "c2", "c3"}, frozenset())


def test_a_type_may_be_nested_deeper_than_a_constructor():
    assert direct(written(f"SELECT a::{'struct(f ' * 30}int{')' * 30} AS v FROM t")) == {("a", "v")}


def test_a_long_run_of_casts():
    assert direct(written("SELECT a" + "::int" * 500 + " AS v FROM t")) == {("a", "v")}


@pytest.mark.parametrize(
    "query",
    [
        pytest.param("SELECT " + "(" * 50_000 + "a" + ")" * 50_000 + " FROM t", id="brackets"),
        pytest.param("SELECT " + "CASE WHEN a THEN " * 5000 + "b" + " END" * 5000 + " FROM t", id="cases"),
        pytest.param("SELECT " + "NOT " * 50_000 + "a FROM t", id="nots"),
        pytest.param("SELECT " + "- " * 50_000 + "a FROM t", id="signs"),
        pytest.param("SELECT " + "struct(" * 40 + ")" * 40 + " FROM t", id="constructors"),
        pytest.param("SELECT " + "(SELECT 1 FROM t OFFSET " * 40 + "1" + ")" * 40, id="offsets"),
        pytest.param("SELECT a FROM t" + " " * MAX_TEXT_BYTES, id="length"),
        pytest.param(chain("SELECT * FROM {q} x, {q} y", length=60), id="doubling width"),
    ],
)
def test_past_a_limit_the_target_gets_a_gap(query):
    write = written(query)
    assert {gap.reason for gap in write.gaps} == {"too_complex"}
    assert not write.edges


def test_a_script_may_repeat_a_write_thousands_of_times():
    lineage = analyze("INSERT INTO z (a) SELECT a FROM t; INSERT INTO z (b) SELECT b FROM t;" * 1500)
    assert [(edge.source_column, edge.target_column) for edge in lineage.edges] == [("a", "a"), ("b", "b")]
