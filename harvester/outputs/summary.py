"""A harvest's progress and summary, on the terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from harvester.harvest.request import OUTCOMES, Progress, Summary
from harvester.outputs.tables import Format, write_csv, write_json
from harvester.outputs.terminal import note, safe_line, say
from harvester.phrases import counted

_LABELS = {"read_only": "read-only", "failed": "failed in the warehouse"}
_QUIET_SECONDS = 5  # between lines of progress in a log file
_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def progress_on_terminal() -> Iterator[Progress]:
    """One line that is rewritten; in a pipe, a line now and then."""
    is_terminal, last = sys.stderr.isatty(), time.monotonic()

    def show(text: str) -> None:
        nonlocal last
        if is_terminal:
            print(f"{_CLEAR_LINE}{safe_line(text)}…", end="", file=sys.stderr, flush=True)
        elif time.monotonic() - last >= _QUIET_SECONDS:
            last = time.monotonic()
            note(text)

    try:
        yield show
    finally:
        if is_terminal:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)


def print_summary(summary: Summary, lake: str, form: Format) -> None:
    for notice in summary.notices:
        note(f"{'Failed' if notice.failed else 'Note'}: {notice.message} {notice.remedy}".strip())
    figures = {"snapshot_id": summary.snapshot_id, **summary.counts}
    if form == Format.json:
        write_json(
            figures | {"nothing_new": not summary.found_news, "failed_sources": summary.failed_sources}
        )
    elif form == Format.csv:
        write_csv(list(figures), [list(figures.values())])
    else:
        say("\n".join(_lines(summary, lake)))


def _lines(summary: Summary, lake: str) -> Iterator[str]:
    counts = summary.counts
    if read := counts["statements_read"]:
        width = len(f"{read:,}")
        yield f"{counted(read, 'statement')} read"
        yield from (
            f"  {counts[key]:>{width},} {_LABELS.get(key, key.replace('_', ' '))}" for key in OUTCOMES
        )
    if tables := counts.get("catalog_tables"):
        yield f"{counted(tables, 'table')} in the catalog"
    if counts.get("tables_ended") or counts.get("columns_ended"):
        gone = [counted(counts.get(f"{kind}s_ended", 0), kind) for kind in ("table", "column", "edge")]
        yield "  It no longer lists {} and {} of others, which ended {}.".format(*gone)
        yield "  If it was cut short, harvest a whole one: what that lists again gets its edges back."
    if declarations := counts.get("declarations"):
        yield f"{counted(declarations, 'new declaration')}"
    if projects := counts.get("projects"):
        yield f"{counted(projects, 'BI project')} new or changed"
    if summary.found_news:
        totals = f"{counted(counts['edges'], 'edge')}, {counted(counts['gaps'], 'gap')}"
        yield f"Committed snapshot {summary.snapshot_id} to {lake}: {totals}."
        if counts["gaps"]:
            yield 'See what is not known: harvester sql "SELECT table_name, reason, detail FROM gaps"'
    else:
        yield "Nothing new: the lineage is as it was."
    if summary.failed_sources:
        yield f"Failed, wholly or in part: {', '.join(summary.failed_sources)}. Run `harvester doctor`."
