"""`audit`."""

from collections.abc import Iterator
from typing import Any

from harvester.outputs.answers.printing import (
    heading,
    line,
    name_of,
    show_csv,
    show_gaps,
    show_json,
    some_rows,
)
from harvester.outputs.answers.walks import show_dashboards, show_readers, show_routines
from harvester.outputs.tables import Format
from harvester.phrases import counted, few, minute
from harvester.questions.audit import Audit, Copy
from harvester.questions.places import Reads

_MOST_ROWS = 50
_FORMS = {"identity": "as it is", "transformation": "transformed", "aggregation": "aggregated"}
_KEYS = list(dict.fromkeys((*Copy.__struct_fields__, *Reads.__struct_fields__)))


def show_audit(answer: Audit, form: Format) -> None:
    if form == Format.json:
        return show_json(answer)
    if form == Format.csv:
        return show_csv(["record", *_KEYS], _rows(answer), answer.gaps)
    names = few(name_of(audited.table_name, audited.column_name, audited.field) for audited in answer.audited)
    period = [
        f"{word} {minute(time)}" for word, time in (("from", answer.since), ("until", answer.until)) if time
    ]
    line("Audit of ", (names, "bold"), f", {' '.join(period)} UTC." if period else ".")
    for log in answer.logs:
        if log.log_from:
            line(f"The log of {log.system} covers {minute(log.log_from)} to {minute(log.log_to)}.")
        else:
            line((f"There is no dated log of {log.system}, so its readers are not all known.", "yellow"))
    _show_copies(answer)
    show_dashboards(answer.dashboards, "Shown in", _MOST_ROWS)
    users = {reads.user_name for reads in answer.readers}
    heading(counted(len(users), "reader") if users else "No read is logged")
    if users:
        show_readers(answer.readers, _MOST_ROWS)
    show_routines(answer.routines)
    return show_gaps(answer.gaps)


def _show_copies(answer: Audit) -> None:
    copies = [copy for copy in answer.copies if not copy.unload]
    unloads = [copy for copy in answer.copies if copy.unload]
    heading(counted(len(copies), "copy", "copies") if copies else "No copy is known")
    if copies:
        rows = [(_name(copy), _form(copy), copy.owner, copy.refreshes, _state(copy)) for copy in copies]
        some_rows(("Copy", "Form", "Owner", "Refreshes", "State"), rows, _MOST_ROWS)
    if unloads:
        heading(f"{counted(len(unloads), 'unload')} to files, whose readers no log shows")
        files = [
            (
                _name(copy),
                _form(copy),
                copy.source_table,
                copy.refreshes,
                minute(copy.refreshed_at),
                copy.user_name,
            )
            for copy in unloads
        ]
        some_rows(("Location", "Form", "From", "Times", "Last", "By"), files, _MOST_ROWS)


def _name(copy: Copy) -> str:
    return name_of(copy.table_name, copy.column_name, copy.field) + " (development)" * bool(copy.copy_of)


def _form(copy: Copy) -> str:
    return form_of(copy.transform, copy.any_column)


def form_of(transform: str, possibly: bool) -> str:
    return "possibly, " * possibly + _FORMS[transform]


def _state(copy: Copy) -> str:
    if copy.held_until:
        return f"gone since {minute(copy.held_until)}"
    return f"refreshed {minute(copy.refreshed_at)}" if copy.refreshed_at else "still there"


def _rows(answer: Audit) -> Iterator[list[Any]]:
    for label, records in (("copy", answer.copies), ("reader", answer.readers)):
        for record in records:
            values = (getattr(record, key, None) for key in _KEYS)
            yield [label, *(", ".join(value) if isinstance(value, tuple) else value for value in values)]
