"""The sample: the month as the files that a Snowflake user would export, and a real harvest of them."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

import yaml

from harvester.config import load_config
from harvester.demo.month import DAYS, queries
from harvester.errors import HarvesterError
from harvester.harvest.request import HarvestRequest, Progress
from harvester.harvest.run import harvest
from harvester.lake.manifest import newest_manifest
from harvester.lake.reader import Reader, open_reader
from harvester.lake.store import open_store
from harvester.questions.coverage import tally
from harvester.sql_files import load_sql

_QUERY_ID_PREFIX = "01de5409-"
_LOGGED_CHARACTERS = 100_000
_DAYS_IN_A_LOG = 8

Row = dict[str, object]
_SYSTEM = "demo"


@dataclass(frozen=True, slots=True)
class Sample:
    config: Path
    catalog: Path
    logs: tuple[Path, ...]  # oldest first
    project: Path  # of LookML


def write_sample(folder: Path) -> Sample:
    shop = files("harvester.demo") / "shop"
    config = folder / "harvester.yaml"
    config.write_bytes((shop / "harvester.yaml").read_bytes())
    tables = yaml.safe_load((shop / "tables.yaml").read_text("utf-8"))
    catalog = _write_csv(folder / "columns.csv", _columns(tables))
    periods = [DAYS[start : start + _DAYS_IN_A_LOG] for start in range(0, len(DAYS), _DAYS_IN_A_LOG)]
    logs = [_write_csv(folder / f"query_history_{days[-1]}.csv", _history(days)) for days in periods]
    (project := folder / "looker").mkdir()
    for file in (shop / "looker").iterdir():
        (project / file.name).write_bytes(file.read_bytes())
    return Sample(config, catalog, tuple(logs), project)


def _columns(tables: dict[str, list[str]]) -> Iterator[Row]:
    for name, columns in tables.items():
        schema, table = name.split(".")
        for position, definition in enumerate(columns, 1):
            column, _, data_type = definition.partition(" ")
            yield {
                "TABLE_CATALOG": "SHOP",
                "TABLE_SCHEMA": schema,
                "TABLE_NAME": table,
                "COLUMN_NAME": column,
                "ORDINAL_POSITION": position,
                "DATA_TYPE": data_type or "TEXT",
                "BYTES": (20 + crc32(name.encode()) % 200) << 30 if schema == "RAW" else None,
            }


def _history(days: Sequence[date]) -> Iterator[Row]:
    for day in days:
        for number, query in enumerate(queries(day)):
            yield {
                "QUERY_ID": f"{_QUERY_ID_PREFIX}{day:%m%d}-4000-8000-{number:012x}",
                "QUERY_TEXT": query.text[:_LOGGED_CHARACTERS],
                "DATABASE_NAME": "SHOP",
                "SCHEMA_NAME": "PUBLIC",
                "SESSION_ID": crc32(f"{query.user} {day}".encode()),
                "USER_NAME": query.user,
                "EXECUTION_STATUS": "FAIL" if query.error else "SUCCESS",
                "ERROR_MESSAGE": query.error,
                "START_TIME": query.started_at.isoformat(),
                "END_TIME": (query.started_at + timedelta(seconds=4)).isoformat(),
                "ROWS_INSERTED": query.rows,
                "CREDITS_ATTRIBUTED_COMPUTE": 0.6 + query.rows / 10**6 if query.rows else 0.01,
            }


def _write_csv(path: Path, rows: Iterable[Row]) -> Path:
    listed = list(rows)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(listed[0]))
        writer.writeheader()
        writer.writerows(listed)
    return path


@dataclass(frozen=True, slots=True)
class DemoLake:
    statements: int
    tables: int
    edges: int
    completeness: float


def harvest_demo(lake: str, progress: Progress) -> DemoLake:
    """A snapshot for each of the sample's logs. A rerun adds only what is missing."""
    _refuse_other_data(lake)
    with TemporaryDirectory() as folder:
        sample = write_sample(Path(folder))
        config = load_config(sample.config)
        for log in sample.logs:
            progress(f"Harvesting {log.name}")
            catalogs = [sample.catalog] if log == sample.logs[0] else []
            request = HarvestRequest(lake, [log], catalogs, "snowflake", _SYSTEM, workers=1)
            if log == sample.logs[1]:  # the project is as old as this log, and the catalog is not
                its_end = datetime.combine(DAYS[2 * _DAYS_IN_A_LOG], time(), UTC)
                request = replace(request, paths=[log, sample.project], now=its_end)
            harvest(config, request)
    with open_reader(lake) as reader:
        ((statements, tables, edges),) = reader.db.execute(
            "SELECT (SELECT count(*) FROM store.runs), (SELECT count(*) FROM internal.catalog_tables), "
            "(SELECT count(*) FROM column_edges)"
        ).fetchall()
        completeness = tally(reader).completeness
    return DemoLake(statements, tables, edges, completeness or 0)


def _refuse_other_data(lake: str) -> None:
    store = open_store(lake)
    if (manifest := newest_manifest(store)) is None:
        return
    with Reader(store, manifest) as reader:
        values = {"system": _SYSTEM, "prefix": _QUERY_ID_PREFIX}
        foreign = reader.db.execute(load_sql(__file__, "foreign.sql"), values).fetchall()
    if foreign or manifest.sources:
        raise HarvesterError(
            f"The lake at {store.location} holds other data, and the demo would mix with it.",
            "Give the demo a place of its own: harvester demo --lake demo-lake",
        )
