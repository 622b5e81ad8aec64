"""BigQuery's catalog: tables, columns, labels, policy tags, row counts, definitions and routines."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harvester.errors import SourceError
from harvester.records import (
    CATALOG,
    STATEMENTS,
    Batch,
    Catalog,
    Notice,
    Statements,
    table_name,
)
from harvester_connectors.bigquery.client import Client, Dataset, Place
from harvester_connectors.bigquery.tables import A_MOMENT, Table
from harvester_connectors.polling.rows import Listing, catalog_rows, tags_of, whole, with_columns
from harvester_connectors.polling.source_filter import SourceFilter

VIEWS = ("TABLES", "COLUMNS", "VIEWS", "TABLE_OPTIONS", "COLUMN_FIELD_PATHS", "ROUTINES", "TABLE_STORAGE")
# What each view adds that a harvest can do without.
OPTIONAL = {
    "ROUTINES": "the bodies of procedures and functions that the log does not define",
    "TABLE_STORAGE": "sizes, and row counts, which show the writes that the log lacks",
    "STREAMING_TIMELINE": "the tables that streaming inserts fill, as origins",
    "WRITE_API_TIMELINE": "the tables that the Storage Write API fills, as origins",
}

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
        self._field_tags: dict[str, list[Row]] = defaultdict(list)
        self._descriptions: dict[str, str] = {}  # by the column's whole name
        self._notices: list[Notice] = []
        self._schemas: set[str] = set()  # those that were read whole
        self._made_to_expire: list[Row] = []
        self._lacks_routines = False

    def read(self, places: Sequence[Place], now: datetime) -> Iterator[Batch]:
        datasets, warnings = datasets_of(self._client, places, self._source_filter)
        for place in places:
            self._read_place(place, datasets.get(place, ()))
        complete = not any(notice.failed for notice in self._notices)
        if self._tables or complete:
            columns = pa.concat_tables(self._columns or [_keyed(pa.table({}))])
            yield Catalog(
                self._with_details(catalog_rows(self._tables, columns, self._column_tags)),
                observed_at=now,
                lag=_READING,
                complete=complete,
                exact_counts=True,
                whole_schemas=sorted(self._schemas),
                lacks_routines=self._lacks_routines,
            )
        yield from (*self._notices, *warnings)

    def expiries(self, until: datetime) -> Iterator[Statements]:
        """A statement for each table that was made to expire soon. They belong at the end of the log."""
        if rows := [row for row in self._made_to_expire if row["started_at"] < until]:
            yield Statements(pa.Table.from_pylist(rows, STATEMENTS))

    def _with_details(self, rows: pa.Table) -> pa.Table:
        names = pc.binary_join_element_wise(
            *rows.select(["database", "schema", "table", "column"]).columns, "."
        )
        tags = pa.array(list(self._field_tags.values()), CATALOG.field("field_tags").type)
        tagged = pc.index_in(names, pa.array(list(self._field_tags), pa.string()))
        texts = pa.array(list(self._descriptions.values()), pa.string())
        described = pc.index_in(names, pa.array(list(self._descriptions), pa.string()))
        rows = rows.drop_columns(["field_tags", "description"]).append_column("field_tags", tags.take(tagged))
        return rows.append_column("description", texts.take(described))

    def _read_place(self, place: Place, datasets: Sequence[Dataset]) -> None:
        """A region's views leave out its linked datasets."""
        if self._read_tables(place):
            own = (dataset.name for dataset in datasets if dataset.kind in ("DEFAULT", "PUBLIC"))
            self._schemas.update(table_name(place.project, name) for name in own)
        for dataset in datasets:
            if dataset.kind == "LINKED":
                self._read_tables(replace(place, dataset=dataset.name))

    def _read_tables(self, place: Place) -> bool:
        try:
            rows = self._client.rows(place, "TABLES", "tables")
            self._columns += map(_keyed, self._client.pages(place, "COLUMNS", "columns"))
        except SourceError as error:
            self._fail(place, error)
            return False
        created = {}
        for row in rows:
            table = Table(*(row[part] for part in _KEY))
            if not table.is_hidden and self._source_filter.allows(table.project, table.dataset):
                # A linked table's definition and base are the publisher's, and name what we cannot see.
                unshared = dict.fromkeys(["ddl", "base_table_name"] if place.dataset else [])
                self._tables[_key(row)] = _listed(row | unshared)
                created[_key(row)] = row["creation_time"]
                self._schemas.add(table_name(table.project, table.dataset))
        if not place.dataset:
            self._read_details(place, created)
        return True

    def _read_details(self, place: Place, created: Mapping[str, datetime | None]) -> None:
        for key, row in self._details(place, "VIEWS"):
            self._define_view(key, row)
        for key, row in self._details(place, "TABLE_OPTIONS"):
            self._apply_option(key, row, created[key])
        for key, row in self._details(place, "COLUMN_FIELD_PATHS"):
            column, tags = row["column_name"], json.loads(row["policy_tags"] or "[]")
            if field := row["field_path"][len(column) + 1 :]:
                self._field_tags[f"{key}.{column}"] += ({"field": field, "tag": tag} for tag in tags)
            else:
                self._column_tags[key, column] += tags
                self._descriptions[f"{key}.{column}"] = row["description"]
        for key, row in self._details(place, "TABLE_STORAGE"):
            figures = {
                "row_count": whole(row["total_rows"]),
                "size_bytes": whole(row["total_logical_bytes"]),
                "last_altered": row["storage_last_modified_time"],
            }
            self._tables[key] = replace(self._tables[key], **figures)
        for row in self._rows(place, "ROUTINES"):
            name = row["routine_catalog"], row["routine_schema"], f"{row['routine_name']}()"
            if self._source_filter.allows(*name[:2]):
                self._tables[".".join(name)] = Listing(
                    *name, "routine", definition=row["ddl"], defined_at=row["last_altered"]
                )

    def _details(self, place: Place, view: str) -> Iterator[tuple[str, Row]]:
        """The rows of a view that concern listed tables."""
        return ((_key(row), row) for row in self._rows(place, view) if _key(row) in self._tables)

    def _rows(self, place: Place, view: str) -> list[Row]:
        try:
            return self._client.rows(place, view, view.lower())
        except SourceError as error:
            if view in OPTIONAL:
                self._notices.append(doing_without(place, view, error))
                self._lacks_routines |= view == "ROUTINES"
            else:
                self._fail(place, error)
            return []

    def _fail(self, place: Place, error: SourceError) -> None:
        """A publisher can withdraw a linked dataset at any time, which must not fail every pull."""
        table = place.dataset and table_name(place.project, place.dataset, "*")
        self._notices.append(Notice(error.cause, error.remedy, "catalog_unreadable", table, failed=not table))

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
        if row["option_name"] == "description":
            self._tables[key] = replace(self._tables[key], table_description=_string(row["option_value"]))
            return
        table = Table(*(row[part] for part in _KEY))
        found = re.search(r"\d{4}-\d\d-\d\dT[\d:.]+Z", row["option_value"])
        text = table.made_to_expire(created, datetime.fromisoformat(found[0]) if found else None)
        if created and text and self._tables[key].kind == "table":
            query_id, at = f"creation of {table.name} at {created:%Y-%m-%dT%H:%M:%S}", created - A_MOMENT
            self._made_to_expire.append({"query_id": query_id, "text": text, "started_at": at})
            del self._tables[key]


def doing_without(place: Place, view: str, error: SourceError) -> Notice:
    """TABLE_STORAGE is off until a project turns it on."""
    is_off = view == "TABLE_STORAGE" and type(error) is SourceError
    return Notice(
        f"{error.cause} It would add {OPTIONAL[view]}.", place.storage_remedy if is_off else error.remedy
    )


def datasets_of(
    client: Client, places: Sequence[Place], source_filter: SourceFilter
) -> tuple[dict[Place, list[Dataset]], list[Notice]]:
    """Those to harvest, and a warning for each region that has some and is not listed."""
    datasets: dict[Place, list[Dataset]] = defaultdict(list)
    warnings = []
    for project in dict.fromkeys(place.project for place in places):
        try:
            for dataset in client.datasets(project):
                if dataset.region and source_filter.allows(project, dataset.name):
                    datasets[Place(project, dataset.region)].append(dataset)
        except SourceError as error:
            effect = "Linked datasets, and those in other regions, may go unseen."
            warnings.append(Notice(f"{error.cause} {effect}", error.remedy))
    return datasets, warnings + [
        Notice(
            f"Project {place.project} has datasets in the region {place.region}, which is not harvested.",
            f"Add {place.region} to `regions`, or exclude those datasets.",
            reason="region_not_harvested",
        )
        for place in sorted(datasets.keys() - places, key=str)
    ]


def _string(literal: str) -> str:
    """An option's value is SQL, whose strings are escaped nearly as JSON's are."""
    try:
        return str(json.loads(literal, strict=False)).encode(errors="replace").decode()
    except ValueError:
        return literal.strip('"')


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
