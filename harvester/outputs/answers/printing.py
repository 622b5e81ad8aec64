"""Lines, tables, JSON, CSV and gaps, as every answer prints them."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from harvester.outputs.tables import write_csv, write_table
from harvester.outputs.terminal import note, safe_line
from harvester.phrases import counted
from harvester.questions.gaps import Gap
from harvester.questions.records import Record

MOST_ROWS = 15
_MOST_GAPS = 8
_WIDEST = 100
_STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33"}

Piece = str | tuple[str, str]  # text, or text and a style


def line(*pieces: Piece) -> None:
    """Print a line in which nothing that came from a warehouse can act on the terminal."""
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    texts = []
    for piece in pieces:
        text, style = (piece, "") if isinstance(piece, str) else piece
        texts.append(
            f"\x1b[{_STYLES[style]}m{safe_line(text)}\x1b[0m" if style and coloured else safe_line(text)
        )
    print("".join(texts).rstrip())


def heading(text: str) -> None:
    line()
    line((text, "bold"))


def some_rows(columns: Sequence[str], rows: Sequence[Sequence[Any]], most: int = MOST_ROWS) -> None:
    write_table(columns, rows[:most])
    more(len(rows) - most)


def more(hidden: int, indent: str = "") -> None:
    if hidden > 0:
        line((f"{indent}… and {hidden:,} more, in --format json", "dim"))


def show_json(answer: Record) -> None:
    # msgspec writes a walk of 100,000 edges in a blink, but leaves non-ASCII text as it is.
    text = msgspec.json.format(msgspec.json.encode(answer), indent=2).decode()
    if not text.isascii() or "\x7f" in text:
        import json

        text = json.dumps(answer.to_dict(), indent=2)
    print(text)


def show_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]], gaps: Sequence[Gap]) -> None:
    """CSV has no room for the gaps, so they go to standard error."""
    write_csv(columns, rows)
    for gap in gaps[:_MOST_GAPS]:
        note(safe_line(f"Gap: {gap_text(gap)}"))
    if len(gaps) > _MOST_GAPS:
        note(f"… and {len(gaps) - _MOST_GAPS:,} more gaps, in --format json")


def show_gaps(gaps: Sequence[Gap], lead: str = "could change this answer") -> None:
    if not gaps:
        return
    gaps = _one_for_each_statement(gaps)
    line()
    line((f"{counted(len(gaps), 'gap')} {lead}:", "yellow"))
    for gap in gaps[:_MOST_GAPS]:
        line(f"  {gap_text(gap)}")
    more(len(gaps) - _MOST_GAPS, "  ")
    for remedy in dict.fromkeys(gap.remedy for gap in gaps[:_MOST_GAPS] if gap.remedy):
        line((f"  {remedy}", "dim"))


def _one_for_each_statement(gaps: Sequence[Gap]) -> list[Gap]:
    kept: dict[object, Gap] = {}
    for gap in gaps:
        key = (gap.system, gap.query_id, gap.reason) if gap.query_id else gap
        first = kept.setdefault(key, gap)
        if first.table_name == gap.table_name and first.column_name != gap.column_name:
            kept[key] = msgspec.structs.replace(first, column_name=None)
    return list(kept.values())


def gap_text(gap: Gap) -> str:
    unnamed = {"lineage": "a write to an unknown table", "reads": "queries"}.get(gap.affects, gap.system)
    where = name_of(gap.table_name, gap.column_name) if gap.table_name else unnamed
    if gap.affects == "reads" and gap.table_name:
        where = f"reads of {where}"
    detail = f" ({shorten(gap.detail)})" if gap.detail else ""
    return f"{where}: {words(gap.reason)}{detail}{f', query {gap.query_id}' if gap.query_id else ''}"


def name_of(table: str | None, column: str | None, field: str | None = None) -> str:
    return ".".join(part for part in (table, column, field) if part is not None)


def words(key: str) -> str:
    return key.replace("_", " ")


def shorten(text: str, width: int = _WIDEST) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else f"{text[: width - 1]}…"
