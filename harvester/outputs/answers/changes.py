"""What changed: the edges of `diff` and `check`, and the suspects of `why`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from msgspec.structs import astuple

from harvester.outputs.answers.printing import (
    line,
    more,
    name_of,
    shorten,
    show_csv,
    show_gaps,
    show_json,
    words,
)
from harvester.outputs.tables import Format
from harvester.phrases import counted, few, minute
from harvester.questions.diff import Diff, EdgeChange
from harvester.questions.routines import RoutineChange
from harvester.questions.why import Suspect, Why

_MOST_TABLES = 20
_MOST_ENTRIES = 10
_SIGNS = {"changed": ("~", "yellow"), "added": ("+", "green"), "removed": ("-", "red")}
_IN_FULL = 3


class EdgeChanges(Protocol):
    """What the answers of `diff` and `check` share."""

    @property
    def added(self) -> Sequence[EdgeChange]: ...
    @property
    def removed(self) -> Sequence[EdgeChange]: ...
    @property
    def changed(self) -> Sequence[EdgeChange]: ...


class DiffLine(NamedTuple):
    """The edges of one expression."""

    sign: str
    style: str
    text: str
    before: str | None
    after: str | None
    blame: str


def show_diff(answer: Diff, form: Format) -> None:
    if form == Format.json:
        return show_json(answer)
    if form == Format.csv:
        rows = ((change, *astuple(edge)) for change, edge in _labelled(answer))
        return show_csv(["change", *EdgeChange.__struct_fields__], rows, answer.gaps)
    show_changes(answer)
    for change in answer.routines[:_MOST_TABLES]:
        line()
        line((change.routine_name, "bold"), " has a new body", (f"  {_blame(change)}", "dim"))
        for label, text in zip(("was", "now"), around_difference(change.before, change.after), strict=True):
            if text:
                line((f"      {label}: ", "dim"), text)
    more(len(answer.routines) - _MOST_TABLES)
    return show_gaps(answer.gaps, "in this period could hide a change")


def summary(changes: EdgeChanges) -> str:
    sizes = {"changed": len(changes.changed), "added": len(changes.added), "removed": len(changes.removed)}
    if not any(sizes.values()):
        return "The lineage is the same."
    tables = {edge.target.table for _, edge in _labelled(changes)}
    counts = ", ".join(f"{size:,} {change}" for change, size in sizes.items() if size)
    return f"Edges: {counts}, in {counted(len(tables), 'table')}."


def show_changes(changes: EdgeChanges) -> None:
    line(summary(changes))
    tables = entries_by_table(changes)
    for table, entries in list(tables.items())[:_MOST_TABLES]:
        blames = {entry.blame for entry in entries}
        line()
        line((table, "bold"), (f"  {entries[0].blame}" if len(blames) == 1 else "", "dim"))
        for entry in entries[:_MOST_ENTRIES]:
            line(
                (f"  {entry.sign} ", entry.style),
                entry.text,
                ("" if len(blames) == 1 else f"  {entry.blame}", "dim"),
            )
            for label, expression in (("was", entry.before), ("now", entry.after)):
                if expression:
                    line((f"      {label}: ", "dim"), expression)
        more(len(entries) - _MOST_ENTRIES, "  ")
    more(len(tables) - _MOST_TABLES)


def entries_by_table(changes: EdgeChanges) -> dict[str, list[DiffLine]]:
    groups = defaultdict(list)
    for change, edge in _labelled(changes):
        role = edge.transform if edge.kind == "indirect" else None
        expressions = (edge.expression_before, edge.expression_after)
        column = name_of(None, edge.target_column, edge.target_field)
        groups[edge.target_table, column, change, role, expressions, _blame(edge)].append(edge)
    tables = defaultdict(list)
    for (table, column, change, role, _, blame), edges in groups.items():
        target = " ".join(filter(None, (column or ("" if role else "*"), role and f"({words(role)})")))
        text = f"{target} ← {few((edge.source.name for edge in edges), 3)}"
        tables[table].append(DiffLine(*_SIGNS[change], text, *_expressions(change, edges[0]), blame))
    return dict(tables)


def _expressions(change: str, edge: EdgeChange) -> tuple[str | None, str | None]:
    before, after = edge.expression_before, edge.expression_after
    if edge.constant_changed:
        return None, f"{shorten(after or '', 140)}  (a constant changed, here or in another condition)"
    if change == "changed":
        before, after = before or edge.source.name, after or edge.source.name
    return around_difference(before, after)


def around_difference(
    before: str | None, after: str | None, width: int = 140
) -> tuple[str | None, str | None]:
    """Two expressions, shortened so that the place where they part still shows."""
    shared = next(
        (i for i, pair in enumerate(zip(before or "", after or "", strict=False)) if pair[0] != pair[1]), None
    )
    if shared is None:
        shared = min(len(before or ""), len(after or ""))
    skipped = shared - width // 3 if shared > width * 2 // 3 else 0

    def cut(text: str | None) -> str | None:
        return text and shorten(f"…{text[skipped:]}" if skipped else text, width)

    return cut(before), cut(after)


def _labelled(changes: EdgeChanges) -> Iterator[tuple[str, EdgeChange]]:
    for change in _SIGNS:
        yield from ((change, edge) for edge in getattr(changes, change))


def _blame(edge: EdgeChange | RoutineChange) -> str:
    parts = (
        minute(edge.changed_at),
        edge.changed_by and f"by {edge.changed_by}",
        edge.changed_in and f"in query {edge.changed_in}",
    )
    return " ".join(filter(None, parts))


def show_why(answer: Why, form: Format) -> None:
    if form == Format.json:
        return show_json(answer)
    if form == Format.csv:
        return show_csv(Suspect.__struct_fields__, map(astuple, answer.suspects), answer.gaps)
    name = name_of(answer.table_name, answer.column_name, answer.field)
    if answer.suspects:
        line("Suspects for ", (name, "bold"), f" at {minute(answer.at)} UTC, best first.")
    else:
        line("Nothing is suspect for ", (name, "bold"), f" at {minute(answer.at)} UTC.")
        line(
            f"In the {counted(answer.tables_examined, 'table')} that it depends on, no change, odd load,"
            " failed run or new writer has reached it in the last week."
        )
    for number, suspect in enumerate(answer.suspects, 1):
        if number <= _IN_FULL + 1:
            line()
        _show_suspect(number, suspect)
    return show_gaps(answer.gaps)


def _show_suspect(number: int, suspect: Suspect) -> None:
    name = name_of(suspect.table_name, suspect.column_name, suspect.field)
    inherited = f"  (follows from {suspect.inherited_from})" if suspect.inherited_from else ""
    line(f"{number}. ", (name, "bold"), f": {words(suspect.reason)}", (inherited, "dim"))
    if number > _IN_FULL:
        return
    by = (
        suspect.user_name and f"by {suspect.user_name}",
        suspect.query_id and f"in query {suspect.query_id}",
    )
    line((f"   {' '.join(filter(None, (minute(suspect.at), *by)))}", "dim"))
    for sentence in suspect.evidence:
        if sentence != f"Its {words(suspect.reason)}.":
            line(f"   {shorten(sentence, 200)}")
    for label, text in zip(("was", "now"), around_difference(suspect.before, suspect.after), strict=True):
        if text:
            line((f"   {'SQL' if suspect.reason == 'new_writer' else label}: ", "dim"), text)
    if len(suspect.path) > 1:
        line(
            ("   path: ", "dim"),
            " → ".join(suspect.path),
            ("  [indirect]" if suspect.indirect else "", "yellow"),
        )
