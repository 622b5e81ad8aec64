"""Runs the cases in tests/cases/<dialect>.sql. The format is in tests/cases/README.md."""

import json
import re
from pathlib import Path

import pytest

from harvester import analyze
from harvester.dialects import canonical_dialect, rules
from harvester.masking.mask import mask
from harvester.scripts.lexer import tokens

FOLDER = Path(__file__).parent.parent / "cases"
TABLE = re.compile(r"^-- table: (\S+) (.*)$", re.MULTILINE)
DEFAULTS = "db.public."


def tables_in(text):
    tables = {}
    for name, columns in TABLE.findall(text):
        typed = (column.partition(":") for column in re.findall(r"(?:<.*>|\S)+", columns))
        tables[name if "." in name else DEFAULTS + name] = {column: kind or None for column, _, kind in typed}
    return tables


def cases():
    for path in sorted(FOLDER.rglob("*.sql")):
        head, *bodies = path.read_text().split("-- case: ")
        for body in bodies:
            title, _, text = body.partition("\n")
            yield pytest.param(path.stem, text, tables_in(head + text), id=f"{path.stem}: {title}")


def short(table, column):
    return (table or "?").lower().removeprefix(DEFAULTS) + (f".{column.lower()}" if column else "")


def expected_edges(label, text):
    edges = set()
    for line in lines(label, text):
        for group in line.split("; "):
            target, sources = group.split(" <- ")
            for source in sources.split(", "):
                name, _, transform = source.partition(" ")
                edges.add((target, name, transform or "identity"))
    return edges


CASES = list(cases())


def found_in(sql, dialect, tables):
    lineage = analyze(sql, dialect, "db", "public", tables)
    gaps = {f"{short(gap.table_name, gap.column_name)} {gap.reason}" for gap in lineage.gaps}
    edges = {
        (short(e.target_table, e.target_column), short(e.source_table, e.source_column), e.transform)
        for e in lineage.edges
    }
    return edges, gaps


def lines(label, text):
    return set(re.findall(rf"^-- {label}: (.*)$", text, re.MULTILINE))


@pytest.mark.parametrize(("dialect", "text", "tables"), CASES)
def test_case(dialect, text, tables):
    assert found_in(text, dialect, tables) == (expected_edges("expect", text), lines("gap", text))


@pytest.mark.parametrize(("dialect", "text", "tables"), CASES)
def test_masked_case(dialect, text, tables):
    """A harvest sees only the template. It may give other edges only where it also gives a gap."""
    cost = lines("masked gap", text)
    edges = expected_edges("masked expect" if cost else "expect", text)
    template = mask(text, canonical_dialect(dialect))
    assert found_in(template, dialect, tables) == (edges, lines("gap", text) | cost)


def spread(sql, dialect, filler):
    """With `filler` wherever there is white space between two tokens, and around each comma and bracket."""
    pieces, position = [""], 0
    for token in tokens(sql, rules(dialect).lexicon):
        between = sql[position : token.end - len(token.text)]
        may_part = between or not {pieces[-1], token.text}.isdisjoint("(,)")
        pieces += between, filler * bool(may_part), token.text
        position = token.end
    return "".join(pieces)


@pytest.mark.parametrize("filler", ["\n\n", " -- the total\n\n", "\r\n\r\n"])
def test_blank_lines_change_no_template_and_so_no_edge(filler):
    benchmark = (FOLDER.parents[1] / "benchmarks/cases/warehouse.jsonl").read_text().splitlines()
    texts = [case.values[:2] for case in CASES]
    texts += [(case["dialect"], case["sql"]) for case in map(json.loads, benchmark)]
    texts += [
        ("postgres", "create table t as select amount total from s"),
        ("postgres", "create table t as select a from orders ord join r on true"),
    ]
    for name, sql in texts:
        dialect = canonical_dialect(name)
        if not dialect and re.search("#|//", sql):
            continue  # it may start a comment, which a new line ends
        plain, spaced = (mask(spread(sql, dialect, space), dialect) for space in (" ", filler))
        assert spaced == plain
        assert "? ?" not in spaced or "? ?" in mask(sql, dialect)


@pytest.mark.parametrize("dialect", ["generic", "postgres", "snowflake", "tsql", "databricks"])
@pytest.mark.parametrize(
    "start",
    [
        "create table z",
        "create view z",
        "create schema z",
        "alter table z",
        "drop table z",
        "truncate z",
        "insert into z select a from t",
        "select a from t",
        "call p()",
        "set a = 00",
        "use z",
        "grant all",
    ],
)
def test_a_template_whose_end_was_cut_off_as_prose_is_a_gap(dialect, start):
    gaps = analyze(f"{start} ? ?", dialect).gaps
    assert {gap.reason for gap in gaps} == {"not_understood"}


@pytest.mark.parametrize(
    ("dialect", "template", "gap"),
    [
        ("tsql", "SELECT '#fcd6' = a INTO z FROM t", "z"),
        ("postgres", "CREATE TABLE z AS SELECT a FROM t ORDER BY 00", "z"),
        ("duckdb", "CREATE TABLE z AS SELECT COLUMNS('?') FROM t", "z"),
        ("duckdb", "CREATE TABLE z AS SELECT getvariable('?') AS v", "z.v"),
        ("databricks", "CREATE TABLE z AS SELECT map('#e92a', a)['k'] AS v FROM t", "z.v"),
        ("databricks", "CREATE TABLE z AS SELECT IDENTIFIER('#e92a' || 'a') AS v FROM t", "z.v"),
        ("mysql", "CREATE TABLE z AS SELECT concat(a, '#269d') FROM t", "z.concat(a, '#269d')"),
    ],
)
def test_a_masked_literal_names_nothing(dialect, template, gap):
    """Lakes hold templates from earlier releases, which masked more."""
    assert found_in(template, dialect, {"db.public.t": ["a"]})[1] == {f"{gap} dynamic_sql"}
