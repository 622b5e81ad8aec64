"""A flat SELECT is read without the parser, and must read just what it would with it."""

import random

import pytest

from harvester.dialects import rules
from harvester.dialects.base import words
from harvester.lineage.model import Column, Context, TableSchema
from harvester.lineage.names import Names
from harvester.lineage.parsing.tokens import grammar
from harvester.lineage.query.queries import resolve_query
from harvester.lineage.query.scope import Resolution, Scope
from harvester.lineage.resolve import resolve
from harvester.lineage.statements.flat_reads import flat_read

DIALECTS = ["", "snowflake", "bigquery", "postgres", "redshift", "databricks", "mysql", "tsql", "oracle"]
DIALECTS += ["duckdb", "trino", "clickhouse", "teradata"]
TABLES = {"t": "id x y total count u", "u": "id x z date"}
FLAT = [
    "select a.x , sum ( b.z ) as total from t a join u b on b.id = a.id where a.y in ( 00 ) group by a.x"
    " order by 1 limit 00",
    "select distinct y , z n from s.t , u where t.id = u.id and ( y = z or y is not null ) order by n desc",
    "select b.* , count ( * ) from t as a left outer join u as b on ( a.id = b.x and not a.y = b.z )"
    " having max ( a.x ) > 00 order by id",
    "select * from t cross join u where y + 00 between z and ( t.x ) and t.x not like '?' and y = t.id",
    "select x * y as z , id from t where id <> '?' group by x , y , 2 order by z , total asc",
]
NAMES = sorted(
    words("""x y z id u t a n total count date a.x a.y a.id b.x b.z b.id u.z u.id t.id t.x t.u
    b.date a.nope    s.t.x "x" `x` "a"."x" "x""y" 0 1 00 '?' null true""")
)
OTHERS = sorted(
    words("""a.* * ( ) , = <> + - || -- and or not is in as on join left using where group order by desc
    limit top all distinct offset final sample sum""")
)


class Catalog:
    def __init__(self, dialect):
        self.fold = rules(dialect).fold

    def find(self, name):
        columns = TABLES.get(name.rpartition(".")[2].lower())
        return columns and TableSchema(name, tuple(Column(self.fold(c)) for c in columns.split()))


def is_flat(sql, dialect):
    found = rules(dialect)
    names = Names(found, Context(dialect), Catalog(dialect))
    return flat_read(sql, Scope(Resolution(found, names, grammar(found), resolve_query))) is not None


def edited(sql, chance):
    tokens = sql.split()
    at = chance.randrange(1, len(tokens))
    tokens[at] = chance.choice(NAMES if tokens[at] in NAMES else [*OTHERS, "", f"{tokens[at]} not"])
    return " ".join(tokens)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_it_reads_what_the_parser_would(dialect):
    assert all(is_flat(sql, dialect) for sql in FLAT)
    chance, context, catalog = random.Random(dialect), Context(dialect), Catalog(dialect)
    flat = [sql for sql in (edited(sql, chance) for sql in FLAT * 60) if is_flat(sql, dialect)]
    assert len(flat) > 15
    for sql in FLAT + flat:
        parsed = f"/* not flat */ {sql}"
        assert not is_flat(parsed, dialect)
        assert resolve(sql, context, catalog) == resolve(parsed, context, catalog), sql
