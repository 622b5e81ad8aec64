"""Running a user's SQL, which may read the lake's views and do nothing else."""

import glob
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import duckdb

from harvester.errors import HarvesterError
from harvester.lake.reader import Reader
from harvester.lake.views import PUBLIC_VIEWS

_READING_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
# Other table functions open files, change settings, or run SQL that is hidden in a string.
_PRIVATE_HINT = re.compile(r'\nDid you mean "(?:internal|store)\.[^\n]*')
_HARMLESS_FUNCTION = re.compile(
    r"range|generate_series|unnest|repeat(_row)?|json_(each|tree)|histogram(_values)?|pragma_(table_info|version)"
    r"|duckdb_(columns|functions|keywords|schemas|settings|tables|types|views)"
)
_LISTS_VIEWS = re.compile(r"\b(show|describe|information_schema|(duckdb|pg|pragma|sqlite)_)|^\W*desc\b", re.I)
_VIEWS = f"The views are {', '.join(PUBLIC_VIEWS)}; `DESCRIBE name` lists the columns of one."
_FETCHED_ROWS = 2_048
_Result = TypeVar("_Result")


@dataclass(frozen=True, slots=True)
class Selection:
    columns: list[str]  # all different
    rows: Iterator[tuple[Any, ...]]  # to be read before the reader's next query


def select(reader: Reader, query: str) -> Selection:
    with _explained(reader):
        names = [column[0] for column in _run(reader, reader.db.execute, query).description]
        # Most failures come with the first rows, and so before anything has been printed.
        first = reader.db.fetchmany(_FETCHED_ROWS)
    return Selection(_distinct(names), _stream(reader, first))


def relation(reader: Reader, query: str) -> duckdb.DuckDBPyRelation:
    """The same, for Python callers. It runs when its rows are fetched."""
    with _explained(reader):
        return _run(reader, reader.db.sql, query)


def _run(reader: Reader, run: Callable[[str], _Result], query: str) -> _Result:
    _check(reader.db, query)
    _confine(reader)
    if not _LISTS_VIEWS.search(query):
        with suppress(duckdb.CatalogException):  # its hint must know all the views
            return run(query)
    reader.checked.define_all()
    return run(query)


def _check(db: duckdb.DuckDBPyConnection, query: str) -> None:
    [(text,)] = db.execute("SELECT json_serialize_sql(?::VARCHAR, skip_null := true)", [query]).fetchall()
    parsed = json.loads(text, object_hook=_check_node)
    if parsed.get("error_type") == "parser":
        raise HarvesterError(f"The query is not valid SQL: {parsed['error_message']}", _VIEWS)
    if parsed["error"]:
        raise _not_a_select(
            "A PIVOT needs its values listed, with IN (…)." if "pivot" in query.lower() else ""
        )
    if len(parsed["statements"]) != 1:
        raise HarvesterError(f"Give one query, not {len(parsed['statements'])}.", _VIEWS)


def _check_node(node: dict[str, Any]) -> dict[str, Any]:
    kind = node.get("type")
    # A CTE can hold a COPY or an INSERT.
    if isinstance(kind, str) and kind.endswith("_NODE") and kind not in _READING_NODES:
        raise _not_a_select()
    if kind == "TABLE_FUNCTION":
        name = node["function"].get("function_name", "")
        if not _HARMLESS_FUNCTION.fullmatch(name.lower()):
            raise _not_a_select(f"To use {name}(), open the lake in DuckDB: cd lake && duckdb -init lake.sql")
    return node


def _not_a_select(remedy: str = "") -> HarvesterError:
    return HarvesterError(
        "This SQL is read-only: it runs a SELECT over the lake's views, and touches no other file.",
        remedy or "To save a result, add --format csv and redirect it to a file.",
    )


def _confine(reader: Reader) -> None:
    """A second fence, which also stops `FROM 'file.csv'`. Our own queries are at home within it."""
    if reader.db.execute("SELECT current_setting('enable_external_access')").fetchall() == [(True,)]:
        folders = sorted({f"{path.parent}/" for path in reader.paths.values()})
        reader.db.execute("SET allowed_directories = ?", [folders + [glob.escape(name) for name in folders]])
        reader.db.execute("SET enable_external_access = false")


def _stream(reader: Reader, rows: list[tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
    while rows:
        yield from rows
        with _explained(reader):
            rows = reader.db.fetchmany(_FETCHED_ROWS)


def _distinct(names: list[str]) -> list[str]:
    """Or a JSON object would lose all but one of the columns that share a name."""
    result: list[str] = []
    for name in names:
        candidate, copy = name, 0
        while candidate in result or (copy and candidate in names):
            copy += 1
            candidate = f"{name}_{copy}"
        result.append(candidate)
    return result


@contextmanager
def _explained(reader: Reader) -> Iterator[None]:
    try:
        yield
    except duckdb.PermissionException as error:
        raise _not_a_select() from error
    except duckdb.Error as error:
        cause = _PRIVATE_HINT.sub("", str(error).strip())
        failure = HarvesterError(f"The query failed. {cause}", _VIEWS)
        raise reader.explain(error) or failure from error
    except RecursionError as error:
        raise HarvesterError("The query is nested too deeply.", "Simplify it.") from error
    except (UnicodeError, TypeError) as error:
        raise HarvesterError("The query is not UTF-8 text.", "Save it as UTF-8.") from error
