"""Rows of system.query.history as queries. Pulls and exports both come here."""

import json
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harvester.sql_files import load_sql
from harvester_connectors.files.rows import UNREADABLE, query
from harvester_connectors.polling.rows import with_columns

TIMES = ("start_time", "end_time")
TEXTS = (
    *("statement_id", "statement_text", "statement_type", "session_id", "executed_by", "execution_status"),
    *("error_message", "written_rows", "read_bytes", "query_parameters"),
    *("client_application", "query_source", "query_tags"),
)
_HARMLESS = "SHOW.*|DESCRIBE.*|EXPLAIN|USE|SET|GRANT|REVOKE|ANALYZE|OPTIMIZE|VACUUM"
_CODE = (
    r"^(\s|#.*\n|//.*\n)*"
    r"((import|def|val) \w|from [\w.]+ import |(display|print)\(|[(\s]*\w+(\s*=|\s*\.[a-zA-Z]))"
)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`[^`]*+`"""
_IDENTIFIER = re.compile(
    rf"{_QUOTED}|--[^\n]*+|/\*.*?(?:\*/|\Z)|(\bidentifier\s*\((?:{_QUOTED}|[^()'\"`])*+\))",
    re.IGNORECASE | re.DOTALL,
)
_MARKER = re.compile(rf"{_QUOTED}|(?<![\w:]):(\w+)", re.DOTALL)


def read_history(rows: pa.Table) -> pa.Table:
    """The rows hold any of `TEXTS` as text, and any of `TIMES`."""
    rows = _with_bound_names(with_columns(rows, [*TEXTS, UNREADABLE], TIMES))
    return query(load_sql(__file__, "sql/statements.sql"), rows, harmless=_HARMLESS, code=_CODE)


def _with_bound_names(rows: pa.Table) -> pa.Table:
    """Put the value into each IDENTIFIER(:name). The other parameters are data, and go no further."""
    texts, parameters = rows["statement_text"].combine_chunks(), rows["query_parameters"]
    is_bound = pc.and_(pc.match_substring(texts, "identifier", ignore_case=True), pc.is_valid(parameters))
    is_bound = is_bound.fill_null(False).combine_chunks()
    bound = map(_bound, texts.filter(is_bound).to_pylist(), parameters.filter(is_bound).to_pylist())
    texts = pc.replace_with_mask(texts, is_bound, pa.array(bound, pa.string()))
    return rows.drop_columns(["statement_text", "query_parameters"]).append_column("statement_text", texts)


def _bound(text: str, parameters: str) -> str:
    try:
        named = dict(json.loads(parameters)["named_parameters"])
        values = {name: _string(value) for name, value in named.items()}
    except (ValueError, LookupError, TypeError, RecursionError):
        return text

    def filled(marker: re.Match[str]) -> str:
        value = values.get(marker[1]) or ""
        return f"'{value}'" if re.fullmatch(r"[\w.`-]+", value) else marker[0]

    return _IDENTIFIER.sub(lambda found: _MARKER.sub(filled, found[0]) if found[1] else found[0], text)


def _string(value: Any) -> str | None:
    """A value comes plain, or as the tree of an expression that holds just one string."""

    def strings(node: Any, key: str = "") -> list[str]:
        if isinstance(node, dict):
            return [text for name, item in node.items() for text in strings(item, name)]
        if isinstance(node, list):
            return [text for item in node for text in strings(item)]
        return [node] if key == "string_value" and isinstance(node, str) else []

    found = strings(value, "string_value")
    return found[0] if len(found) == 1 else None
