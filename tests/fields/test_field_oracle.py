"""An oracle by execution: nested values pass through several tables in DuckDB, and one field is changed.

What differs must be just what `field_edges` leads to. Set ORACLE_SCRIPTS to try more.
"""

import os
from itertools import count
from random import Random

import duckdb

from harvester.lake.reader import open_reader
from harvester.questions.records import Place
from harvester.questions.walk import walk_downstream, walk_upstream
from tests.support.lakes import Warehouse

SCRIPTS = int(os.environ.get("ORACLE_SCRIPTS", "8"))
# A type is None for a number, a dict for a struct, and a list of one type for an array.
PAIR = {"a": None, "b": None}
SOURCE = {
    "x": None,
    "p": PAIR,
    "q": PAIR,
    "s": {"c": None, "n": PAIR, "l": [PAIR]},
    "l": [{"d": None, "n": PAIR}],
}


def leaves(kind, path=()):
    if isinstance(kind, dict):
        return [leaf for name, inner in kind.items() for leaf in leaves(inner, (*path, name))]
    return leaves(kind[0], path) if kind else [path]


def literal(kind, changed, numbers, path=()):
    if isinstance(kind, dict):
        fields = (
            f"{name}: {literal(inner, changed, numbers, (*path, name))}" for name, inner in kind.items()
        )
        return f"{{{', '.join(fields)}}}"
    if kind:
        return f"[{literal(kind[0], changed, numbers, path)}]"
    return f"{next(numbers) + 1000 * (path == changed)}::BIGINT"


def found_at(value, path):
    if isinstance(value, list):
        return [number for item in value for number in found_at(item, path)]
    return found_at(value[path[0]], path[1:]) if path else [value]


class Script:
    """Every source of an expression changes its value, so that a missing edge and a false one both show."""

    def __init__(self, seed):
        self.random, self.names = Random(seed), (f"k{n}" for n in count())
        self.source = f"t{seed}_0"
        self.statements, self.shown = [], {}
        table, columns = self.source, SOURCE
        for step in range(1, 5):
            query, columns = self.query(table, columns)
            table, kind = (
                f"t{seed}_{step}",
                self.random.choice(["TABLE", "VIEW", "TEMP TABLE"][: 3 - step // 4]),
            )
            self.statements.append(f"CREATE {kind} {table} AS {query}")
            if kind != "TEMP TABLE":
                self.shown[table] = columns

    def query(self, table, columns):
        form = self.random.choice(["plain", "plain", "star", "union", "nested", "collected", "spread"])
        if form == "nested":
            inner, columns = self.query(table, columns)
            return self.query(f"({inner})", columns)
        made = {next(self.names): self.value(columns) for _ in range(3)}
        items = ", ".join(f"{text} AS {name}" for name, (text, _) in made.items())
        kinds = {name: kind for name, (_, kind) in made.items()}
        if form == "star":
            return f"SELECT *, {items} FROM {table}", columns | kinds
        if form == "union":
            others = ", ".join(self.like(*value, columns) for value in made.values())
            return f"SELECT {items} FROM {table} UNION ALL SELECT {others} FROM {table}", kinds
        if form == "collected":
            items = ", ".join(f"list({text}) AS {name}" for name, (text, _) in made.items())
            return f"SELECT {items} FROM {table}", {name: [kind] for name, kind in kinds.items()}
        structs = [
            name for name, kind in columns.items() if isinstance(kind, dict) and not kind.keys() & kinds
        ]
        if form == "spread" and structs and table == self.source:
            return f"SELECT {structs[0]}.*, {items} FROM {table}", columns[structs[0]] | kinds
        return f"SELECT {items} FROM {table}", kinds

    def like(self, text, kind, columns):
        """Another value of the same type."""
        alike = [other for other, its in (self.picked(columns) for _ in range(8)) if repr(its) == repr(kind)]
        if isinstance(kind, dict) and self.random.random() < 0.5:
            fields = (
                f"{name}: {self.like(f'({text}).{name}', inner, columns)}" for name, inner in kind.items()
            )
            return f"{{{', '.join(fields)}}}"
        return alike[0] if alike else text

    def picked(self, columns):
        text, kind = self.random.choice(list(columns.items()))
        while kind and self.random.random() < 0.6:
            if isinstance(kind, list):  # all of the elements count, so one field is taken of each
                if isinstance(kind[0], dict):
                    name, inner = self.random.choice(list(kind[0].items()))
                    text, kind = f"list_transform({text}, lambda e: e.{name})", [inner]
                break
            name, kind = self.random.choice(list(kind.items()))
            text = self.random.choice(["({}).{}", "({})['{}']", "struct_extract({}, '{}')"]).format(
                text, name
            )
        return text, kind

    def value(self, columns, depth=2):
        text, kind = self.picked(columns)
        form = self.random.choice(
            ["same", "same", "struct", "struct", "array", "sum", "text", "insert"] if depth else ["same"]
        )
        if form == "struct":
            parts = {next(self.names): self.value(columns, depth - 1) for _ in range(2)}
            fields = ", ".join(f"{name} := {part}" for name, (part, _) in parts.items())
            return f"struct_pack({fields})", {name: inner for name, (_, inner) in parts.items()}
        if form == "array":
            return f"[{text}, {self.like(text, kind, columns)}]", [kind]
        if form == "sum" and not kind:
            return f"{text} + {self.like(text, kind, columns)}", None
        if form == "text":
            return f"(hash({text}::VARCHAR) % 1000003)::BIGINT", None
        if form == "insert" and isinstance(kind, dict):
            name, (part, inner) = next(self.names), self.value(columns, depth - 1)
            return f"struct_insert({text}, {name} := {part})", kind | {name: inner}
        return self.random.choice(["{}", "coalesce({}, NULL)", "[{}][1]"]).format(text), kind

    def results(self, db, changed):
        """The numbers in each field of each table that is shown."""
        db.execute("BEGIN")
        db.execute(f"CREATE TABLE {self.source} AS SELECT unnest({literal(SOURCE, changed, count(1))})")
        db.execute(";".join(self.statements))
        found = {}
        for table, columns in self.shown.items():
            rows = [row for (row,) in db.execute(f"SELECT whole FROM {table} AS whole").fetchall()]
            found |= {(table, *leaf): sorted(found_at(rows, leaf)) for leaf in leaves(columns)}
        db.execute("ROLLBACK")
        return found


def type_text(kind):
    if isinstance(kind, dict):
        return f"STRUCT({', '.join(f'{name} {type_text(inner)}' for name, inner in kind.items())})"
    return f"{type_text(kind[0])}[]" if kind else "BIGINT"


def place(table, column, *field):
    return Place("duckdb", f"db.main.{table}", column, ".".join(field) or None)


def test_field_edges_agree_with_execution(tmp_path):
    scripts = [Script(seed) for seed in range(SCRIPTS)]
    types = {name: type_text(kind) for name, kind in SOURCE.items()}
    house = Warehouse(
        tmp_path, "duckdb", schema="main", tables={f"db.main.{s.source}": types for s in scripts}
    )
    for script in scripts:
        house.run(*script.statements, session_id=script.source)
    house.harvest()
    with duckdb.connect(config={"threads": 1}) as db, open_reader(house.lake) as reader:
        assert not reader.db.execute("FROM gaps").fetchall()
        before = [script.results(db, None) for script in scripts]
        changed_by = {name: set() for old in before for name in old}
        for leaf in leaves(SOURCE):
            reached = walk_downstream(reader, [place(script.source, *leaf) for script in scripts]).places
            for script, old in zip(scripts, before, strict=True):
                changed = {name for name, numbers in script.results(db, leaf).items() if numbers != old[name]}
                led_to = {name for name in old if any(other.holds(place(*name)) for other in reached)}
                assert led_to == changed, f"{leaf} in {script.statements}"
                for name in changed:
                    changed_by[name].add(leaf)
        assert all(changed_by.values())  # or a run showed nothing
        for script, old in zip(scripts, before, strict=True):
            name = script.random.choice(list(old)[-3:])
            ends = walk_upstream(reader, [place(*name)]).ends
            led_to = {
                leaf for leaf in leaves(SOURCE) if any(e.holds(place(script.source, *leaf)) for e in ends)
            }
            assert led_to == changed_by[name], f"{name} in {script.statements}"
