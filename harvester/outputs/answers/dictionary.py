"""The answers of `search` and `describe`, for the terminal and for a wiki."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from textwrap import indent
from typing import Any, NamedTuple

from msgspec.structs import astuple

from harvester.outputs.answers.printing import (
    MOST_ROWS,
    gap_text,
    heading,
    line,
    name_of,
    shorten,
    show_csv,
    show_gaps,
    show_json,
    some_rows,
    words,
)
from harvester.outputs.answers.unused import size, spent
from harvester.outputs.tables import Format, as_text, as_time
from harvester.outputs.terminal import safe_line, safe_markdown, safe_text
from harvester.phrases import counted, few, minute
from harvester.questions.describe import (
    DescribedColumn,
    Description,
    QueryPage,
    Rhythm,
    RoutinePage,
    RoutineVersion,
    TablePage,
)
from harvester.questions.search import Search, SearchResult

_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))


def show_search(answer: Search, form: Format) -> None:
    if form == Format.json:
        return show_json(answer)
    if form == Format.csv:
        return show_csv(SearchResult.__struct_fields__, map(astuple, answer.results), answer.gaps)
    if answer.results:
        several = len({found.system for found in answer.results}) > 1
        rows = [
            (
                f"{found.system}:{found.name}" if several else found.name,
                words(found.kind),
                found.reads,
                found.owner,
                ", ".join(found.tags),
                shorten(found.description or _title(found), 80),
            )
            for found in answer.results
        ]
        some_rows(*_filled(("name", "kind", "reads", "owner", "tags", "description"), rows), len(rows))
    else:
        line("Nothing matches.", " The nearest names are:" if answer.nearest else "")
    for name in answer.nearest:
        line(f"  {name}")
    if hidden := answer.total - len(answer.results):
        line((f"… and {hidden:,} more. Add a word, or raise --limit.", "dim"))
    return show_gaps(answer.gaps, "could hide a name")


def _title(found: SearchResult) -> str:
    return found.title if found.title and not found.name.endswith(found.title) else ""


class _Part(NamedTuple):
    title: str
    head: Sequence[str]
    rows: Sequence[Sequence[Any]]
    most: int = MOST_ROWS


class _Page(NamedTuple):
    title: str
    description: str | None
    facts: dict[str, Any]  # those that are not known are left out
    parts: Sequence[_Part] = ()
    sql: Sequence[str | None] = ()

    def known(self) -> Iterator[tuple[str, str]]:
        return ((label, text) for label, value in self.facts.items() if (text := _text(value)))


def show_description(answer: Description, form: Format) -> None:
    if form == Format.json:
        return show_json(answer)
    if form == Format.csv:
        if isinstance(answer, TablePage):
            return show_csv(DescribedColumn.__struct_fields__, map(astuple, answer.columns), answer.gaps)
        if isinstance(answer, RoutinePage):
            return show_csv(RoutineVersion.__struct_fields__, map(astuple, answer.overloads), answer.gaps)
        return show_csv(QueryPage.__struct_fields__[:-1], [astuple(answer)[:-1]], answer.gaps)
    page = _page(answer)
    line((page.title, "bold"))
    for text in (page.description or "").splitlines():
        line(text)
    line()
    for label, text in page.known():
        line((f"{label + ':':<13}", "dim"), text)
    for part in (part for part in page.parts if part.rows):
        heading(part.title)
        some_rows(*_filled(part.head, part.rows), part.most)
    for sql in filter(None, page.sql):
        print(f"\n{safe_text(sql)}")
    return show_gaps(answer.gaps)


def show_description_markdown(answer: Description) -> None:
    print("\n\n".join(filter(None, _markdown(_page(answer), answer))))


def _markdown(page: _Page, answer: Description) -> Iterator[str]:
    yield f"# {_cell(page.title)}"
    yield _cell(page.description)
    yield "\n".join(f"- **{label}:** {_cell(text)}" for label, text in page.known())
    for part in (part for part in page.parts if part.rows):
        head, rows = _filled(part.head, part.rows)
        yield f"## {part.title}"
        yield "\n".join(f"| {' | '.join(map(_cell, row))} |" for row in (head, ["---"] * len(head), *rows))
    for sql in filter(None, page.sql):
        # No text can end an indented block, as it could a fenced one.
        yield f"## SQL\n\n{indent(safe_text(sql), '    ')}"
    if answer.gaps:
        yield "## Gaps"
        yield "\n".join(f"- {_cell(gap_text(gap))}. {_cell(gap.remedy)}".rstrip() for gap in answer.gaps)


def _cell(value: Any) -> str:
    return safe_markdown(safe_line(" ".join(_text(value).split())))


def _text(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ", ".join(value)
    if isinstance(value, datetime):
        return as_time(value)
    return f"{value:,}" if isinstance(value, int) else as_text(value)


def _filled(head: Sequence[str], rows: Sequence[Sequence[Any]]) -> tuple[list[str], list[list[Any]]]:
    """Without the columns that are empty all the way down."""
    kept = [index for index in range(len(head)) if any(row[index] not in (None, "") for row in rows)]
    return [head[index] for index in kept], [[row[index] for index in kept] for row in rows]


def _page(answer: Description) -> _Page:
    if isinstance(answer, TablePage):
        return _table_page(answer)
    return _query_page(answer) if isinstance(answer, QueryPage) else _routine_page(answer)


def _table_page(table: TablePage) -> _Page:
    facts = {
        "Kind": f"{'column of a ' if table.column_name else ''}{words(table.kind)} in {table.system}",
        "Gone since": table.removed_at,
        "Copy of": table.copy_of,
        "Title": table.title,
        "URL": table.url,
        "Owner": table.owner,
        "Tags": table.tags,
        "Rows": table.row_count,
        "Size": size(table.size_bytes),
        "Written": table.rhythm and _rhythm(table.rhythm),
        "Reads": None
        if table.title
        else f"{table.reads:,} in the log's last 30 days, apart from those of views",
        "Routines": table.routines,
    }
    columns = [
        (
            column.column_name,
            column.data_type,
            f"{column.state} ({words(column.reason)})" if column.reason else column.state,
            column.reads if table.title is None else None,
            None if column.owner == table.owner else column.owner,
            ", ".join(column.tags),
            " ".join((column.description or "").split()),
        )
        for column in table.columns
    ]
    neighbours = [
        (
            side,
            one.table_name if one.system == table.system else f"{one.system}:{one.table_name}",
            "only possibly" if one.any_column else "by rows only" if one.indirect else None,
            few(one.columns),
        )
        for side, some in (("upstream", table.upstream), ("downstream", table.downstream))
        for one in some
    ]
    joins = [(j.column_name, name_of(j.other_table, j.other_column), j.queries, j.users) for j in table.joins]
    writers = [(*astuple(one)[:-1], one.rhythm and _every(one.rhythm)) for one in table.writers]
    readers = list(map(astuple, table.readers))
    parts = (
        _Part(
            "Columns", ("column", "type", "state", "reads", "owner", "tags", "description"), columns, 10_000
        ),
        _Part("Writers", ("writer", "user", "runs", "failures", "last run", "query", "rhythm"), writers),
        _Part("Top readers", ("user", "queries", "last read"), readers),
        _Part("Usual joins", ("column", "joined to", "queries", "users"), joins),
        _Part("Neighbours", ("side", "table", "how", "columns"), neighbours, 2 * MOST_ROWS),
    )
    return _Page(name_of(table.table_name, table.column_name, table.field), table.description, facts, parts)


def _every(rhythm: Rhythm) -> str:
    unit, length = next((unit for unit in _UNITS if rhythm.every_seconds >= 0.95 * unit[1]), _UNITS[-1])
    every = counted(round(rhythm.every_seconds / length), unit).removeprefix("1 ")
    return f"every {every}" if rhythm.regular else f"irregularly, about every {every}"


def _rhythm(rhythm: Rhythm) -> str:
    due = f", {'late since' if rhythm.late else 'next due'} {minute(rhythm.next_due)}"
    return f"{_every(rhythm)}; last at {minute(rhythm.last_write)}{due if rhythm.regular else ''}"


def _query_page(query: QueryPage) -> _Page:
    facts = {
        "System": query.system,
        "Status": words(query.status or "a definition, and no run"),
        "Error": query.error,
        "Started": query.started_at,
        "Ended": query.ended_at,
        "User": query.user_name,
        "Writer": query.writer,
        "Application": query.application,
        "Dashboard": query.dashboard,
        "Rows": query.rows_written,
        "Scanned": size(query.bytes_scanned),
        "Cost": spent(query.credits, query.bytes_billed, None, None),
        "Writes": query.writes,
    }
    reads = _Part("Reads", ("column",), [(name,) for name in query.reads])
    return _Page(f"Query {query.query_id}", None, facts, [reads], [query.text])


def _routine_page(routine: RoutinePage) -> _Page:
    rows = [
        (
            words(one.kind),
            one.signature,
            one.table_name,
            one.last_run,
            _text(one.reads) if one.is_readable else "not known: its body cannot be read",
            _text(one.writes),
        )
        for one in routine.overloads
    ]
    part = _Part("What it does", ("kind", "parameters", "on", "last run", "reads", "writes"), rows)
    texts = [one.text for one in routine.overloads]
    return _Page(routine.routine_name, None, {"System": routine.system}, [part], texts)
