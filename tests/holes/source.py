"""A connector that hands over the batches that a test gives it, and builders for those."""

import pickle
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import pyarrow as pa
import yaml

from harvester.errors import SourceError
from harvester.records import CATALOG, LOCATIONS, STATEMENTS, TALLIES, Catalog, Locations, Statements, Tallies
from tests.support.cli import cli, sql

P = "DW.PUBLIC."
_numbers = count()


class Given:
    dialect = None

    def __init__(self, settings):
        self.path = Path(settings["path"])

    def pull(self, request):
        for batch in pickle.loads(self.path.read_bytes()):
            if batch is None:
                raise SourceError("It is down.", "Wait.")
            yield batch


def at(day, hour=0):
    return datetime(2026, 3, 1, tzinfo=UTC) + timedelta(days=day, hours=hour)


def log(day, hour, *texts, **fields):
    """A minute apart."""
    shared = {"database": "DW", "schema": "PUBLIC", "user_name": "ETL", "session_id": "1"} | fields
    rows = [
        {"query_id": f"q{next(_numbers)}", "text": text, "ended_at": at(day, hour + place / 60)} | shared
        for place, text in enumerate(texts)
    ]
    return Statements(pa.Table.from_pylist(rows, STATEMENTS))


def tally(table, day, hour, kind=None, /, **fields):
    row = {"table": table and P + table, "started_at": at(day, hour), "ended_at": at(day, hour + 1)}
    return Tallies(pa.Table.from_pylist([row | {"kind": kind, "rows": 5} | fields], TALLIES))


def located(table, location, time=None):
    return Locations(pa.Table.from_pylist([{"table": table, "location": location, "at": time}], LOCATIONS))


def catalog(tables, time=None, exact=False):
    """`tables` maps a name to what else is listed of it. Each has the column A."""
    shared = {"database": "DW", "schema": "PUBLIC", "column": "A", "position": 1}
    rows = [shared | {"table": name} | more for name, more in tables.items()]
    return Catalog(pa.Table.from_pylist(rows, CATALOG), observed_at=time, exact_counts=exact)


def pull(*batches, lake="lake", system="dw", dialect="snowflake", **config):
    """The source fails at a batch that is None."""
    Path("batches").write_bytes(pickle.dumps(batches))
    sources = {system: {"type": "given", "path": "batches", "dialect": dialect}}
    Path("harvester.yaml").write_text(yaml.safe_dump({"sources": sources} | config))
    return cli("harvest", "--lake", lake, "--format", "json", expect=3 if None in batches else 0)


def rows(query, *options, lake="lake"):
    return sql(lake, query, *options)
