"""Rows of JSON objects: one a line, in an array, or indented one after another.

DuckDB parses each object. Its `read_json_objects` cannot also find them: it takes only a path, gives no line
numbers, and returns nothing of an array that is cut short.
"""

import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harvester_connectors.files.decoding import CHUNK_BYTES, check_row_size, slices
from harvester_connectors.files.engine import query
from harvester_connectors.files.rows import RawRows, Wanted, match_headers, normalise, numbered
from harvester_connectors.files.unpacking import UnknownKindError

Objects = tuple[pa.Array, pa.Array]  # JSON texts, and the lines on which they start

_REMARK = r"(?:#|//|```)[^\n]*+"  # a comment, or the fence of text that was pasted from Markdown
_BETWEEN_OBJECTS = re.compile(rf"(?:[\s,\[\]\x1a\x00]|{_REMARK})*+")
_START = re.compile(rf'(?:[\s\[]|{_REMARK})*+\{{\s*["}}]|\s*\[\s*\]\s*$|[^\n]*\n\{{"[^\n]*\}}\n\{{"')
_WRAPPERS = {"rows", "data", "results", "result", "records", "items", "queries", "statements", "entries"}
_OWN_FIELD = re.compile(r"query|sql|text|statement|event_time|.*_id|table_name")
_MOST_BROKEN = 100  # in one chunk of an array; each costs a pass over the chunk
_DECODER = json.JSONDecoder(strict=False, parse_int=str)


def looks_like_json(head: str) -> bool:
    return _START.match(head) is not None


def starts_with_object(head: str) -> bool:
    return re.match(rf"(?:\s|{_REMARK})*+\{{", head) is not None


def one_a_line(head: str) -> bool:
    """Whether most of the first lines are whole objects. The very first may be the tail of one."""
    lines = [line.strip() for line in head.split("\n", 20)[:20] if line.strip()]
    lines = [line for line in lines if not re.match(_REMARK, line)]
    whole = sum(line.startswith("{") and line.endswith("}") for line in lines)
    return len(lines) > 1 and whole * 2 >= len(lines) and not lines[0].startswith("[") and lines[0] != "{"


def has_second_object(text: str) -> bool:
    """Whether anything follows the first value. A quick search spares parsing most documents twice."""
    if not re.search(r"\}\s*\{|\n\},\n\{", text):
        return False
    try:
        return _skip_gap(text, _DECODER.raw_decode(text, _skip_gap(text, 0))[1]) < len(text)
    except (ValueError, RecursionError):
        return "\n}\n{" in text


def objects_by_line(blocks: Iterable[bytes], after_line: int = 0) -> Iterator[Objects]:
    first = 1
    for block in blocks:
        texts = slices(block, accumulate(map(len, io.BytesIO(block)), initial=0))
        skipped = min(len(texts), max(0, after_line + 1 - first))
        if skipped < len(texts):
            yield texts[skipped:], numbered(first + skipped, len(texts) - skipped)
        first += len(texts)


def objects_in_stream(chunks: Iterable[bytes], name: str) -> Iterator[Objects]:
    """Each object at the top or in arrays there. A broken one ends where the next seems to start."""
    text, line = "", 1
    for chunk in chain(chunks, [None]):
        text += chunk.decode() if chunk else ""
        texts, lines, done = [], [], 0
        for start, end in _spans(text, chunk is None, name):
            line += text.count("\n", done, start)
            texts.append(text[start:end])
            lines.append(line)
            line += text.count("\n", start, end)
            done = end
        text = text[done:]
        check_row_size(len(text), name)
        if texts:
            yield pa.array(texts, pa.string()), pa.array(lines, pa.int64())


def _spans(text: str, is_last: bool, name: str) -> Iterator[tuple[int, int]]:
    end = broken = 0
    while (start := _skip_gap(text, end)) < len(text):
        try:
            end = _DECODER.raw_decode(text, start)[1]
        except (json.JSONDecodeError, RecursionError) as error:
            opening = re.match(r'\{\s*"[^"\n]*"', text[start : start + 200])
            end = -1 if _ran_out(error) else text.find(opening[0] if opening else "{", start + 1)
            if end < 0 and not is_last:
                return
            end = len(text) if end < 0 else end
            if (broken := broken + 1) > _MOST_BROKEN:
                raise UnknownKindError(name, "is not valid JSON.", "Export it again.") from None
        yield start, end


def _ran_out(error: Exception) -> bool:
    """Whether the text ended before the object did, as against the object being broken."""
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.msg.startswith("Unterminated") or error.pos > len(error.doc) - len("-Infinity")


def _skip_gap(text: str, start: int) -> int:
    gap = _BETWEEN_OBJECTS.match(text, start)
    return gap.end() if gap else start


def wrapped_rows(document: Any) -> list[Any] | None:
    """The rows of `{"rows": […]}` and the like, or None if the object is itself a row or a document."""
    if not isinstance(document, dict):
        return None
    header, data = document.get("columns", []), document.get("data", document.get("rows", []))
    if _is_list_of(header, str) and _is_list_of(data, list):
        return [dict(zip(header, row, strict=False)) for row in data or () if isinstance(row, list)]
    lists = {normalise(key): value for key, value in document.items() if _is_list_of(value, dict)}
    is_row = any(
        isinstance(value, str) and _OWN_FIELD.fullmatch(normalise(key)) for key, value in document.items()
    )
    for key, rows in lists.items():
        if key in _WRAPPERS or (len(lists) == 1 and len(document) <= 6 and not is_row):
            return rows  # type: ignore[no-any-return]
    return wrapped_rows(next(iter(document.values()))) if len(document) == 1 else None


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], kind)


def objects_in_list(rows: Sequence[Any]) -> Iterator[Objects]:
    texts: list[str] = []
    size = 0
    for number, row in enumerate(rows, 1):
        texts.append(json.dumps(row))
        size += len(texts[-1])
        if size > CHUNK_BYTES or number == len(rows):
            yield pa.array(texts, pa.string()), numbered(number - len(texts) + 1, len(texts))
            texts, size = [], 0


def _keys_of(texts: pa.Array) -> tuple[list[str], bool]:
    """The keys of all the objects, in order of appearance, and whether every text is an object."""
    found = query("SELECT DISTINCT try(json_keys(text)) AS keys FROM batch", pa.table({"text": texts}))
    key_lists = sorted(found["keys"].to_pylist(), key=lambda keys: (-len(keys or ()), keys or []))
    return list(dict.fromkeys(key for keys in key_lists for key in keys or ())), all(key_lists)


def sifted(objects: Objects) -> tuple[Objects, list[str], dict[int, str]]:
    """The texts that are objects, their keys, and the others by line."""
    keys, all_whole = _keys_of(objects[0])
    if all_whole:
        return objects, keys, {}
    texts, lines = objects
    sql = "SELECT coalesce(len(try(json_keys(text))), 0) = 0 AS other FROM batch"
    other = query(sql, pa.table({"text": texts}))["other"].combine_chunks()
    broken = {
        line: text
        for line, text in zip(lines.filter(other).to_pylist(), texts.filter(other).to_pylist(), strict=True)
        if not _BETWEEN_OBJECTS.fullmatch(text.replace("{}", ""))
    }
    return (texts.filter(pc.invert(other)), lines.filter(pc.invert(other))), keys, broken


def extract(objects: Objects, wanted: Wanted) -> RawRows:
    """Keys are looked for in every row, since exports leave out those that are null."""
    (texts, lines), keys, broken = sifted(objects)
    cut = objects[1][-1].as_py() in broken and not objects[0][-1].as_py().endswith("\n")
    paths: list[str] = []
    outputs = []
    for column, places in match_headers(keys, wanted).items():
        if places:
            spellings = ", ".join(f"found[{len(paths) + number}]" for number in range(1, len(places) + 1))
            outputs.append(f'coalesce({spellings}) AS "{column}"')
            paths += ["/" + keys[place].replace("~", "~0").replace("/", "~1") for place in places]
    if not outputs:
        return RawRows({}, lines, broken, cut)
    sql = f"SELECT {', '.join(outputs)} FROM (SELECT json_extract_string(text, $paths) AS found FROM batch)"
    values = query(sql, pa.table({"text": texts}), paths=paths)
    return RawRows(dict(zip(values.column_names, values.columns, strict=True)), lines, broken, cut)
