"""Rows of JSON objects: one a line, in an array, indented one after another, or wrapped in one object.

DuckDB parses each object. Its `read_json_objects` cannot also find them: it takes only a path, gives no line
numbers, and returns nothing of an array that is cut short.
"""

import io
import json
import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harvester_connectors.files.decoding import UnknownKindError, check_row_size
from harvester_connectors.files.rows import RawRows, Wanted, match_headers, normalise, numbered, query

Objects = tuple[pa.Array, pa.Array]  # JSON texts, and the lines on which they start

# The first line may be the tail of a row, as in a piece of a log.
START = re.compile(r'[\s\[]*+\{\s*["}]|\s*\[\s*\]\s*$|[^\n]*\n\{"[^\n]*\}\n\{"')
SECOND_VALUE = re.compile(r"\}[ \t]*\n\s*[^\s,\]}]")  # no one value holds this
_GAP = re.compile(r"[\s,\[\]\x1a]*")
_WRAPPERS = {"rows", "data", "results", "result", "records", "items", "queries", "statements", "entries"}
_OWN_FIELD = re.compile(r"query|sql|text|statement|event_time|.*_id|table_name")
_DECODER = json.JSONDecoder(strict=False, parse_int=str)
_ROWS_AT_ONCE = 5_000


def in_lines(blocks: Iterable[str], after_line: int = 0) -> Iterator[Objects]:
    first = 1
    for block in blocks:
        data = block.encode()
        ends = array("i", accumulate(map(len, io.BytesIO(data)), initial=0))
        texts = pa.StringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(data))
        if new := texts[max(0, after_line + 1 - first) :]:
            yield new, numbered(first + len(texts) - len(new), len(new))
        first += len(texts)


def in_stream(pieces: Iterable[str], name: str) -> Iterator[Objects]:
    """Each object at the top or in an array there. Only the last may be broken, by being cut short."""
    text, line = "", 1
    for piece in pieces:
        text, texts, lines, done, fault = text + piece, [], [], 0, None
        while (start := _GAP.match(text, done).end()) < len(text):  # type: ignore[union-attr]
            try:
                end = _DECODER.raw_decode(text, start)[1]
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(text) - len("-Infinity")
                fault = None if is_cut else invalid(name, error, line + text.count("\n", done, error.pos))
                break
            except RecursionError as error:
                raise invalid(name, error) from None
            texts.append(text[start:end])
            lines.append(line + text.count("\n", done, start))
            line, done = line + text.count("\n", done, end), end
        check_row_size(len(text := text[done:]), name)
        if texts:
            yield pa.array(texts, pa.string()), pa.array(lines, pa.int64())
        if fault:  # after the whole objects, which show that the file is a log, and not one to skip
            raise fault
    if not _GAP.fullmatch(text):
        yield pa.array([text.rstrip()]), numbered(line + text.partition("{")[0].count("\n"), 1)


def in_document(document: Any) -> Iterator[Objects]:
    rows = wrapped_rows(document) or [document]
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        texts = pa.array(map(json.dumps, rows[start : start + _ROWS_AT_ONCE]), pa.string())
        yield texts, numbered(start + 1, len(texts))


def wrapped_rows(document: dict[str, Any]) -> list[Any] | None:
    """The rows of `{"rows": […]}` and the like, or None if the object is itself a row or a document."""
    values = {normalise(key): value for key, value in document.items()}
    lists = [key for key, value in values.items() if value and type(value) is list and type(value[0]) is dict]
    is_row = any(isinstance(value, str) and _OWN_FIELD.fullmatch(key) for key, value in values.items())
    is_wrapper = len(lists) == 1 and len(values) <= 6 and not is_row
    return next((values[key] for key in lists if key in _WRAPPERS or is_wrapper), None)


def invalid(name: str, error: Exception, line: int = 0) -> UnknownKindError:
    fault = "has JSON that nests too deeply, or a number of thousands of digits."
    if isinstance(error, json.JSONDecodeError):
        fault = f"is not valid JSON at line {line or error.lineno} ({error.msg})."
    return UnknownKindError(name, fault, "Export it again.")


def keys_of(texts: pa.Array) -> tuple[list[str], bool]:
    """The keys of all the objects, in order of appearance, and whether every text is an object."""
    found = query("SELECT DISTINCT try(json_keys(text)) AS keys FROM batch", pa.table({"text": texts}))
    key_lists = sorted(found["keys"].to_pylist(), key=lambda keys: (-len(keys or ()), keys or []))
    return list(dict.fromkeys(key for keys in key_lists for key in keys or ())), all(key_lists)


def extract(objects: Objects, wanted: Wanted) -> RawRows:
    """Keys are looked for in every row, since exports leave out those that are null."""
    rows = pa.table(objects, names=["text", "line"])
    keys, all_whole = keys_of(rows["text"])
    broken = {}
    if not all_whole:
        whole = query("SELECT coalesce(len(try(json_keys(text))), 0) > 0 AS whole FROM batch", rows)["whole"]
        others, rows = rows.filter(pc.invert(whole)).to_pylist(), rows.filter(whole)
        broken = {
            row["line"]: row["text"] for row in others if row["text"].strip(" \t\n\x1a") not in ("", "{}")
        }
    paths: list[str] = []
    outputs = ["line"]
    for column, places in match_headers(keys, wanted).items():
        if places:
            spellings = ", ".join(f"found[{len(paths) + number}]" for number in range(1, len(places) + 1))
            outputs.append(f'coalesce({spellings}) AS "{column}"')
            paths += ["/" + keys[place].replace("~", "~0").replace("/", "~1") for place in places]
    found = "SELECT line, json_extract_string(text, $paths) AS found FROM batch"
    values = query(f"SELECT {', '.join(outputs)} FROM ({found})", rows, paths=paths or ["/"])
    columns = dict(zip(values.column_names[1:], values.columns[1:], strict=True))
    is_cut = not broken.get(objects[1][-1].as_py(), "\n").endswith("\n")
    return RawRows(columns, rows["line"], broken, is_cut)
