"""BigQuery's catalog: tables, columns, labels, policy tags, row counts and definitions."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harvester.errors import SourceError
from harvester.records import Batch, Catalog, Notice, table_name
from harvester_connectors.bigquery.client import Client, Place
from harvester_connectors.bigquery.tables import Table
from harvester_connectors.polling.rows import Listing, catalog_rows, tags_of, whole, with_columns
from harvester_connectors.polling.source_filter import SourceFilter
from harvester_connectors.polling.windows import DeniedError

VIEWS = ("TABLES", "COLUMNS", "VIEWS", "TABLE_OPTIONS", "COLUMN_FIELD_PATHS", "TABLE_STORAGE")

Row = dict[str, Any]

_READING = timedelta(minutes=10)  # the views are current, but are read one after another
_KINDS = {
    "VIEW": "view",
    "MATERIALIZED VIEW": "materialized_view",
    "EXTERNAL": "external",
    "CLONE": "clone",
    "SNAPSHOT": "clone",
}
_KEY = ("table_catalog", "table_schema", "table_name")
_COLUMN = ("column_name", "ordinal_position", "data_type")
_LABEL = re.compile(r'STRUCT\("([^"]*)", *"([^"]*)"\)')
_LEGACY_TABLE = re.compile(r"\[(?:([\w.:-]+)[:.])?(\w+)\.([^\]$@]+)[^\]]*\]")


class CatalogReader:
    """Reads what it may. Each view that it cannot read is a gap, and the history is pulled all the same."""

    def __init__(self, client: Client, source_filter: SourceFilter) -> None:
        self._client = client
        self._source_filter = source_filter
        self._tables: dict[str, Listing] = {}
        self._columns: list[pa.Table] = []
        self._column_tags: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._notices: list[Notice] = []

    def read(self, places: Sequence[Place], now: datetime) -> Iterator[Batch]:
        for place in places:
            self._read_place(place)
        complete = not any(notice.failed for notice in self._notices)
        if self._tables or complete:
            columns = pa.concat_tables(self._columns or [_keyed(pa.table({}))])
            yield Catalog(
                catalog_rows(self._tables, columns, self._column_tags),
                observed_at=now,
                lag=_READING,
                complete=complete,
            )
        yield from self._notices

    def _read_place(self, place: Place) -> None:
        try:
            rows = self._client.rows(place, "TABLES", "tables")
            self._columns += map(_keyed, self._client.pages(place, "COLUMNS", "columns"))
        except SourceError as error:
            self._fail(error)
            return
        created = {}
        for row in rows:
            table = Table(*(row[part] for part in _KEY))
            if not table.is_hidden and self._source_filter.allows(table.project, table.dataset):
                self._tables[_key(row)] = _listed(row)
                created[_key(row)] = row["creation_time"]
        for key, row in self._details(place, "VIEWS"):
            self._define_view(key, row)
        for key, row in self._details(place, "TABLE_OPTIONS"):
            self._apply_option(key, row, created[key])
        for key, row in self._details(place, "COLUMN_FIELD_PATHS"):
            self._column_tags[key, row["column_name"]] += json.loads(row["policy_tags"])
        for key, row in self._details(place, "TABLE_STORAGE"):
            figures = {
                "row_count": whole(row["total_rows"]),
                "last_altered": row["storage_last_modified_time"],
            }
            self._tables[key] = replace(self._tables[key], **figures)

    def _details(self, place: Place, view: str) -> Iterator[tuple[str, Row]]:
        """The rows of a view that concern listed tables."""
        try:
            rows = self._client.rows(place, view, view.lower())
        except SourceError as error:
            # TABLE_STORAGE is off until a project turns it on, and no lineage depends on it.
            if view == "TABLE_STORAGE" and not isinstance(error, DeniedError):
                self._notices.append(
                    Notice(f"{error.cause} Row counts are not recorded.", place.storage_remedy)
                )
            else:
                self._fail(error)
            return
        yield from ((_key(row), row) for row in rows if _key(row) in self._tables)

    def _fail(self, error: SourceError) -> None:
        self._notices.append(Notice(error.cause, error.remedy, reason="catalog_unreadable", failed=True))

    def _define_view(self, key: str, row: Row) -> None:
        view, sql = Table(*(row[part] for part in _KEY)), row["view_definition"] or ""
        listed = self._tables[key]
        if sql and not listed.definition:
            listed = replace(listed, definition=f"CREATE VIEW {view.sql} AS\n{sql}")
        if row["use_standard_sql"] == "NO":
            found = {
                table_name(project or view.project, *rest) for project, *rest in _LEGACY_TABLE.findall(sql)
            }
            listed = replace(listed, problem="legacy_sql", hints=tuple(sorted(found)))
        self._tables[key] = listed

    def _apply_option(self, key: str, row: Row, created: datetime | None) -> None:
        if row["option_name"] == "labels":
            labels = dict(_LABEL.findall(row["option_value"]))
            tags = tuple(tag for label in sorted(labels.items()) for tag in tags_of(*label))
            self._tables[key] = replace(self._tables[key], owner=labels.get("owner") or None, table_tags=tags)
            return
        expires = re.search(r"\d{4}-\d\d-\d\dT[\d:.]+Z", row["option_value"])
        if created and expires and datetime.fromisoformat(expires[0]) - created <= timedelta(days=1):
            del self._tables[key]  # a scratch table


def other_regions(client: Client, places: Sequence[Place], source_filter: SourceFilter) -> Iterator[Notice]:
    """A warning for each region in which a project has datasets, but which is not harvested."""
    for project in dict.fromkeys(place.project for place in places):
        try:
            datasets = client.dataset_regions(project)
        except SourceError as error:
            yield Notice(f"{error.cause} Datasets in other regions may go unseen.", error.remedy)
            continue
        regions = {
            region for name, region in datasets.items() if region and source_filter.allows(project, name)
        }
        for region in sorted(regions - {place.region for place in places}):
            yield Notice(
                f"Project {project} has datasets in the region {region}, which is not harvested.",
                f"Add {region} to `regions`, or exclude those datasets.",
                reason="region_not_harvested",
            )


def _key(row: Row) -> str:
    return ".".join(row[part] for part in _KEY)


def _keyed(page: pa.Table) -> pa.Table:
    page = with_columns(page, [*_KEY, *_COLUMN])
    key = pc.binary_join_element_wise(*page.select(_KEY).columns, ".")
    return pa.table([key, *page.select(_COLUMN).columns], names=["key", "column", "position", "data_type"])


def _listed(row: Row) -> Listing:
    definition = row["ddl"]
    if row["base_table_name"] and row["table_type"] in ("CLONE", "SNAPSHOT"):
        base = Table(row["base_table_catalog"], row["base_table_schema"], row["base_table_name"])
        definition = f"CREATE TABLE {Table(*(row[part] for part in _KEY)).sql} CLONE {base.sql}"
    kind = _KINDS.get(row["table_type"], "table")
    # A view can be redefined in place, so its creation time may not be its definition's.
    defined_at = row["creation_time"] if definition and kind != "view" else None
    name = row["table_catalog"], row["table_schema"], row["table_name"]
    return Listing(*name, kind, definition=definition, defined_at=defined_at)
