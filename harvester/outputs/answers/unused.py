"""The answer of `unused`, and the words for a saving."""

from collections.abc import Sequence

from msgspec.structs import astuple

from harvester.outputs.answers.printing import heading, line, show_csv, show_gaps, show_json, some_rows, words
from harvester.outputs.tables import Format
from harvester.phrases import counted, minute
from harvester.questions.unused import Saving, Unused, UnusedTable

LEAVES_OUT = (
    "The figures are of the writes alone. They leave out idle warehouse time, serverless work, reservations, "
    "loaders' own fees, tests, and old versions of a table."
)
_UNSEEN = (
    "No log shows a use that is rarer than the period, a reader of the table's files, or a share that was "
    "neither pulled nor made in the log. Tag such a table `keep`."
)
_MOST_TABLES = 100


def size(count: int | None) -> str:
    if count is None:
        return ""
    power = min(max(count.bit_length() - 1, 0) // 10, 5)
    return f"{count / 1024**power:,.{min(power, 1)}f} {('B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB')[power]}"


def spent(credits: float | None, billed: int | None, cost: float | None, currency: str | None) -> str:
    amounts = [f"{credits:,.2f} credits"] if credits is not None else []
    amounts += [] if billed is None else [f"{size(billed)} billed"]
    return " and ".join(amounts) + ("" if cost is None else f" ({cost:,.2f} {currency})")


def saving_text(saving: Saving) -> str:
    """Empty where nothing is known."""
    work = spent(saving.credits, saving.bytes_billed, saving.cost, saving.currency)
    parts = [f"{work} in {counted(saving.days, 'day')}"] if work else []
    if saving.size_bytes:
        price = (
            "" if saving.storage_cost is None else f" ({saving.storage_cost:,.2f} {saving.currency} a month)"
        )
        parts.append(f"{size(saving.size_bytes)} of storage{price}")
    return f"Switching them off would save {', and '.join(parts)}." if parts else ""


def show_unused(answer: Unused, form: Format) -> None:
    if form == Format.json:
        return show_json(answer)
    if form == Format.csv:
        rows = ((*astuple(table)[:-1], " ".join(table.feeds)) for table in answer.tables)
        return show_csv(UnusedTable.__struct_fields__, rows, answer.gaps)
    period = f"the log's last {counted(answer.days, 'day')}"
    if answer.tables:
        line((f"{counted(len(answer.tables), 'table')} that nothing used in {period}", "bold"))
        _table(answer, answer.tables, "feeds")
        if saved := saving_text(answer.saving):
            heading(saved)
            line((LEAVES_OUT, "dim"))
    else:
        line((f"No table is known to be unused in {period}.", "bold"))
    if answer.left_out:
        heading(f"{counted(len(answer.left_out), 'table')} left out: no use was seen, but there may be one")
        _table(answer, answer.left_out, "why")
    line()
    for log in answer.logs:
        span = f"{minute(log.log_from)} to {minute(log.log_to)} UTC"
        line(f"The log of {log.system} covers {counted(log.log_days, 'day')}, from {span}.")
    line((_UNSEEN, "dim"))
    return show_gaps(answer.gaps)


def _table(answer: Unused, tables: Sequence[UnusedTable], last: str) -> None:
    rows = [
        (
            f"{table.system}: {table.table_name}" if len(answer.logs) > 1 else table.table_name,
            table.writes,
            spent(table.credits, table.bytes_billed, table.cost, answer.saving.currency),
            size(table.size_bytes),
            table.owner or "",
            table.writer or "",
            words(table.reason) if table.reason else ", ".join(table.feeds),
        )
        for table in tables
    ]
    some_rows(("table", "writes", "cost", "size", "owner", "writer", last), rows, _MOST_TABLES)
