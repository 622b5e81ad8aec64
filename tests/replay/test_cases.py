"""Runs the cases in tests/replay/cases. The format is in its README.md."""

import re
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from harvester.dialects import rules
from harvester.harvest.facts import microseconds
from tests.support.lakes import START, Warehouse
from tests.support.replays import logged, replayed

UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def period(text):
    return timedelta(**{UNITS[text[-1]]: int(text[:-1])})


class Case:
    """It has a database, sessions and query ids of its own, so that all cases can share a log."""

    def __init__(self, number, text):
        self.title, *lines = text.strip().splitlines()
        self.dialect = next(iter(re.findall(r"^-- dialect: (\w+)", text, re.MULTILINE)), "snowflake")
        self.database = f"case{number}"
        fold = rules(self.dialect).fold
        self.tables = {fold(f"{self.database}.public.{name}"): [fold("x"), fold("y")] for name in "ab"}
        self.expected = re.findall(r"^-- (?:edge|gap): (.*)", text, re.MULTILINE)
        self.is_unchanged = "-- unchanged" in lines
        self.rows, self._now = [], START
        for line in lines:
            if not line.startswith("--"):
                self._add(*re.fullmatch(r"(?:\[(.*?)\] )?(.*)", line).groups(""))

    def _add(self, options, sql):
        given = {key: value for key, _, value in (word.partition("=") for word in options.split())}
        self._now += period(next((key for key in given if key.startswith("+")), "1m"))
        comment = f' /* {{"app": "dbt", "node_id": "{given["dbt"]}"}} */' if "dbt" in given else ""
        self.rows.append(
            {
                "query_id": f"{self.database}-{len(self.rows) + 1}",
                "query": sql + comment,
                "timestamp": self._now.isoformat(),
                "end_time": (self._now + period(given.get("takes", "0s"))).isoformat(),
                "database": self.database,
                "session_id": f"{self.database}-{given.get('session', '')}",
                "status": "failed" if "failed" in given else "success",
            }
        )

    def check(self, edges, gaps, changes):
        found = []
        for edge in filter(self._owns("target_table"), edges):
            if edge["kind"] == "direct":
                ends = [
                    self._name(edge[f"{end}_table"], edge[f"{end}_column"]) for end in ("source", "target")
                ]
                line = f"{' > '.join(ends)} {self._lifetime(edge)}"
                found.append(line if line in self.expected else f"{line}: {edge['expression']}")
        for gap in filter(self._owns("table_name"), gaps):
            found.append(f"{self._name(gap['table_name'])} {gap['reason']} {self._lifetime(gap)}")
        assert sorted(found) == sorted(self.expected), self.title
        assert not (self.is_unchanged and any(map(self._owns("table_name"), changes))), self.title

    def _owns(self, key):
        return lambda row: row[key].lower().startswith(f"{self.database}.")

    def _name(self, table, column=None):
        name = f"{table}.{column}" if column else table
        return name.lower().removeprefix(f"{self.database}.").removeprefix("public.")

    def _lifetime(self, row):
        ends = [microseconds(datetime.fromisoformat(query["end_time"])) for query in self.rows]
        until = f" to {ends.index(row['valid_to']) + 1}" if row["valid_to"] else ""
        return f"from {ends.index(row['valid_from']) + 1}{until}"


FILES = sorted((Path(__file__).parent / "cases").glob("*.sql"))
CASES = [
    Case(number, text)
    for number, text in enumerate(text for file in FILES for text in file.read_text().split("-- case: ")[1:])
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_case(case):
    _, rows = replayed(case.dialect, case.tables, [logged(row, case.dialect) for row in case.rows])
    case.check(rows["edges"], rows["doubts"], rows["changes"])


@pytest.mark.parametrize("dialect", sorted({case.dialect for case in CASES}))
def test_all_cases_as_one_log_through_a_lake(tmp_path, dialect):
    cases = [case for case in CASES if case.dialect == dialect]
    tables = {name: columns for case in cases for name, columns in case.tables.items()}
    warehouse = Warehouse(tmp_path, dialect, tables=tables)
    warehouse.harvest(rows=[row for case in cases for row in case.rows])
    with_numbers = (
        "SELECT * REPLACE (epoch_us(valid_from) AS valid_from, epoch_us(valid_to) AS valid_to) FROM"
    )
    queries = (f"{with_numbers} edge_history", f"{with_numbers} store.doubts", "FROM store.changes")
    found = [warehouse.cli("sql", query, "--format", "json").json for query in queries]
    for case in cases:
        case.check(*found)
