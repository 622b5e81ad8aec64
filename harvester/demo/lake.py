"""Putting the sample through the real pipeline."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from harvester.config import load_config
from harvester.demo.export import QUERY_ID_PREFIX, write_sample
from harvester.errors import HarvesterError
from harvester.harvest.request import HarvestRequest, Progress
from harvester.harvest.run import harvest
from harvester.lake.manifest import newest_manifest
from harvester.lake.reader import Reader, open_reader
from harvester.lake.store import open_store
from harvester.questions.coverage import tally
from harvester.sql_files import load_sql

_SYSTEM = "demo"


@dataclass(frozen=True, slots=True)
class Contents:
    statements: int
    tables: int
    edges: int
    completeness: float


def harvest_demo(lake: str, progress: Progress) -> Contents:
    """A snapshot for each of the sample's logs. A rerun adds only what is missing."""
    _refuse_other_data(lake)
    with TemporaryDirectory() as folder:
        sample = write_sample(Path(folder))
        config = load_config(sample.config)
        for log in sample.logs:
            progress(f"Harvesting {log.name}")
            catalogs = [sample.catalog] if log == sample.logs[0] else []
            harvest(config, HarvestRequest(lake, [log], catalogs, "snowflake", _SYSTEM, workers=1))
    with open_reader(lake) as reader:
        ((statements, tables, edges),) = reader.db.execute(
            "SELECT (SELECT count(*) FROM store.runs), (SELECT count(*) FROM internal.catalog_tables), "
            "(SELECT count(*) FROM column_edges)"
        ).fetchall()
        completeness = tally(reader).completeness
    return Contents(statements, tables, edges, completeness or 0)


def _refuse_other_data(lake: str) -> None:
    store = open_store(lake)
    if (manifest := newest_manifest(store)) is None:
        return
    with Reader(store, manifest) as reader:
        values = {"system": _SYSTEM, "prefix": QUERY_ID_PREFIX}
        foreign = reader.db.execute(load_sql(__file__, "foreign.sql"), values).fetchall()
    if foreign or manifest.sources:
        raise HarvesterError(
            f"The lake at {store.location} holds other data, and the demo would mix with it.",
            "Give the demo a place of its own: harvester demo --lake demo-lake",
        )
