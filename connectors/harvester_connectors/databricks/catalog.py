"""Unity Catalog, from system.information_schema: tables, columns, owners, tags, definitions and paths."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from time import monotonic
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harvester.errors import SourceError
from harvester.records import LOCATIONS, Batch, Catalog, Locations, Notice, table_name
from harvester_connectors.databricks.session import Session, UnreachableError
from harvester_connectors.polling.rows import Listing, as_shared, catalog_rows, tags_of
from harvester_connectors.polling.source_filter import SourceFilter
from harvester_connectors.polling.views import notice_of

_ROUTINES = ("routines", "parameters", "routine_columns")
_SHARES = ("table_share_usage", "schema_share_usage")
ADDS = dict.fromkeys(("table_tags", "column_tags"), "tags")
ADDS |= dict.fromkeys(_ROUTINES, "procedures and functions")
ADDS |= dict.fromkeys(_SHARES, "the tables that are shared, which `unused` must spare")
VIEWS = ("tables", "columns", "views", *ADDS)

Row = dict[str, Any]

_COLUMNS = pa.schema(dict.fromkeys(("key", "column", "position", "data_type", "description"), pa.string()))
_KINDS = {
    "VIEW": "view",
    "MATERIALIZED_VIEW": "materialized_view",
    "METRIC_VIEW": "view",
    "FOREIGN": "external",
}
_STAR = re.compile(r"(\bselect|\bdistinct|[,.])\s*\*", re.IGNORECASE)
_NOTHING = Notice(
    "Databricks' information_schema lists no table that this source includes.",
    "Run: GRANT BROWSE ON CATALOG <catalog> TO `<principal>`;",
)


class CatalogReader:
    """Reads what it may. Each view that it cannot read is a gap, and the history is pulled all the same."""

    def __init__(self, session: Session, source_filter: SourceFilter) -> None:
        self._session = session
        self._source_filter = source_filter
        self._unread: dict[str, Notice] = {}

    def read(self, now: datetime) -> Iterator[Batch]:
        started = monotonic()
        tables = {row["page_key"]: row for row in self._rows("tables") if self._allows(row, "table")}
        pages = [
            page.drop_columns("page_key").rename_columns(_COLUMNS.names)
            for name in sorted({row["table_catalog"] for row in tables.values()})
            for page in self._pages("columns", catalog=name)
        ]
        if tables and not self._unread:
            rows = self._described(tables, pa.concat_tables([_COLUMNS.empty_table(), *pages]))
            complete = not any(notice.failed for notice in self._unread.values())
            lag = timedelta(seconds=monotonic() - started)
            yield Catalog(rows, None, now, complete, lag, lacks_routines=self._lacks_routines())
            if paths := [_location(row) for row in tables.values() if _is_external(row)]:
                yield Locations(pa.Table.from_pylist(paths, LOCATIONS))
        yield from self._unread.values() if tables or self._unread else [_NOTHING]

    def _described(self, tables: dict[str, Row], columns: pa.Table) -> pa.Table:
        texts = {row["page_key"]: row["view_definition"] for row in self._rows("views")}
        of_views = columns.filter(pc.is_in(columns["key"], pa.array(list(texts), pa.string())))
        names = _grouped(sorted(of_views.to_pylist(), key=lambda row: int(row["position"])), "key")
        tags = _grouped(self._rows("table_tags"), "table_key")
        listed = {
            key: Listing(
                *_name(row, "table"),
                kind=_KINDS.get(row["table_type"], "table"),
                owner=row["table_owner"],
                table_description=row["comment"],
                table_tags=tuple(
                    sorted({t for r in tags[key] for t in tags_of(r["tag_name"], r["tag_value"])})
                ),
                **({} if "views" in self._unread else _defined(row, texts.get(key), names[key])),
            )
            for key, row in tables.items()
        }
        shared = {row["page_key"] for view in _SHARES for row in self._rows(view)}
        listed |= {key: as_shared(t) for key, t in listed.items() if {key, key.rpartition(".")[0]} & shared}
        column_tags: dict[tuple[str, str], list[str]] = defaultdict(list)
        for row in self._rows("column_tags"):
            column_tags[row["table_key"], row["column_name"]] += tags_of(row["tag_name"], row["tag_value"])
        return catalog_rows(listed | self._routines(), columns, column_tags)

    def _routines(self) -> dict[str, Listing]:
        routines = [row for row in self._rows("routines") if self._allows(row, "routine")]
        parameters, results = (
            _grouped(self._rows(view) if routines else [], "routine_key") for view in _ROUTINES[1:]
        )
        if self._lacks_routines():
            return {}
        return {
            f"routine {row['page_key']}": _routine(row, parameters[row["page_key"]], results[row["page_key"]])
            for row in routines
        }

    def _lacks_routines(self) -> bool:
        return not self._unread.keys().isdisjoint(_ROUTINES)

    def _allows(self, row: Row, kind: str) -> bool:
        return self._source_filter.allows(*_name(row, kind)[:2])

    def _pages(self, view: str, **values: str) -> list[pa.Table]:
        try:
            return list(self._session.pages(view, 0, **values))
        except UnreachableError:
            raise
        except SourceError as error:
            self._unread[view] = notice_of(error, ADDS.get(view), "catalog_unreadable")
            return []

    def _rows(self, view: str) -> list[Row]:
        return [row for page in self._pages(view) for row in page.to_pylist()]


def _grouped(rows: list[Row], key: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups


def _name(row: Row, kind: str) -> tuple[str, str, str]:
    return row[f"{kind}_catalog"], row[f"{kind}_schema"], row[f"{kind}_name"]


def _quoted(*parts: str) -> str:
    return ".".join("`{}`".format(part.replace("`", "``")) for part in parts)


def _is_external(row: Row) -> bool:
    """Unity Catalog lets no one reach a managed table by its path."""
    return bool(row["table_type"] == "EXTERNAL" and row["storage_path"])


def _location(row: Row) -> Row:
    return {
        "table": table_name(*_name(row, "table")),
        "location": row["storage_path"],
        "at": row["created_time"],
    }


def _defined(row: Row, text: str | None, columns: list[Row]) -> Row:
    """The text is the query alone, so the names that the view gave its columns come from the catalog."""
    kind = _KINDS.get(row["table_type"], "")
    if kind != "view" and not (text and kind == "materialized_view"):  # a pipeline's has no text
        return {}
    head = f"CREATE OR REPLACE {kind.replace('_', ' ').upper()} {_quoted(*_name(row, 'table'))}"
    if not text:
        return {"definition": f"{head} AS", "problem": "text_hidden", "defined_at": row["altered_time"]}
    if row["table_type"] == "METRIC_VIEW":
        head, text = f"{head} WITH METRICS LANGUAGE YAML", f"$$\n{text}\n$$"
    elif columns and not _STAR.search(text):  # a star's table may have grown since
        head += f" ({', '.join(_quoted(column['column']) for column in columns)})"
    return {"definition": f"{head} AS\n{text}", "defined_at": row["altered_time"]}


def _routine(row: Row, parameters: list[Row], results: list[Row]) -> Listing:
    catalog, schema, name = _name(row, "routine")
    is_procedure, body = row["routine_type"] == "PROCEDURE", row["routine_definition"]
    declared = ", ".join(_parameter(parameter, is_procedure) for parameter in parameters)
    head = f"CREATE OR REPLACE {row['routine_type']} {_quoted(catalog, schema, name)}({declared})"
    result = row["full_data_type"]
    if (row["data_type"] or "").startswith("TABLE"):
        columns = ", ".join(f"{_quoted(c['column_name'] or '')} {c['full_data_type']}" for c in results)
        result = f"TABLE ({columns})" if results else "TABLE"
    if is_procedure:
        definition = f"{head} LANGUAGE SQL SQL SECURITY INVOKER AS\n{body}"
    elif row["routine_body"] == "SQL":
        definition = f"{head} RETURNS {result} RETURN\n{body}"
    else:  # other languages are never read, so their code stays out
        definition = f"{head} RETURNS {result} LANGUAGE {row['external_language'] or 'PYTHON'} AS $$ $$"
    types = ", ".join(p["full_data_type"] for p in parameters)
    return Listing(catalog, schema, f"{name}({types})", "routine", definition=definition if body else None)


def _parameter(row: Row, has_mode: bool) -> str:
    default = row["parameter_default"] and f"DEFAULT {row['parameter_default']}"
    words = (
        row["parameter_mode"] if has_mode else None,
        _quoted(row["parameter_name"] or ""),
        row["full_data_type"],
        default,
    )
    return " ".join(filter(None, words))
