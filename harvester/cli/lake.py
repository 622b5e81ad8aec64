"""The commands on the lake itself: `harvester sql`, `snapshots`, `doctor` and `compact`."""

import sys
from dataclasses import asdict, astuple, fields
from typing import TYPE_CHECKING, Annotated

import typer

from harvester.cli.options import (
    SOURCE_FAILED,
    WRONG_INPUT,
    AsOfOption,
    ConfigOption,
    Format,
    FormatOption,
    LakeOption,
    SnapshotOption,
    read_lake,
)
from harvester.config import load_config
from harvester.outputs.tables import write_csv, write_json, write_rows
from harvester.outputs.terminal import safe_line, say

if TYPE_CHECKING:
    from harvester.records import Finding

_MAIN_COUNTS = ["statements_read", "not_understood", "edges", "gaps"]


def sql(
    query: Annotated[str, typer.Argument(help="A SELECT in DuckDB's SQL, or - to read it from a pipe.")],
    lake: LakeOption = None,
    config: ConfigOption = None,
    as_of: AsOfOption = None,
    snapshot: SnapshotOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Run read-only SQL over the lake's views.

    The views are column_edges, field_edges, edge_history, table_edges, queries, column_reads, \
catalog_columns, coverage, gaps, routines, bi_nodes, table_usage, column_usage, joins and snapshots.

    \b
      harvester sql "DESCRIBE column_edges"
      harvester sql "SELECT reason, count(*) FROM gaps GROUP BY ALL"
    """
    from harvester.lake.select import select

    with read_lake(lake, config, snapshot, as_of) as reader:
        result = select(reader, sys.stdin.read() if query == "-" else query)
        write_rows(result.columns, result.rows, form)


def snapshots(
    lake: LakeOption = None,
    config: ConfigOption = None,
    as_of: AsOfOption = None,
    snapshot: SnapshotOption = None,
    form: FormatOption = Format.table,
) -> None:
    """List the lake's snapshots, oldest first.

    Each harvest that finds something new commits one. Give its number to --snapshot, or to `harvester diff`.
    """
    from harvester.lake.reader import list_snapshots

    with read_lake(lake, config, snapshot, as_of) as reader:
        found = list_snapshots(reader)
    if form == Format.json:
        write_json({"snapshots": found})
        return
    every_count = dict.fromkeys(name for item in found for name in item.counts)
    names = _MAIN_COUNTS if form == Format.table else list(every_count)
    rows = ([item.snapshot_id, item.committed_at, *map(item.counts.get, names)] for item in found)
    write_rows(["snapshot_id", "committed_at", *names], rows, form)


def doctor(lake: LakeOption = None, config: ConfigOption = None, form: FormatOption = Format.table) -> None:
    """Check every file of the lake and every configured source, and say how to mend what is wrong.

    It changes nothing. The exit status is 2 if the lake is damaged, and 3 if a source cannot be read.
    """
    from harvester.operation.doctor import check_lake, check_sources

    settings = load_config(config)
    of_lake = check_lake(settings.lake if lake is None else lake, may_be_new=bool(settings.sources))
    of_sources = check_sources(settings)
    _write_findings([*of_lake, *of_sources], form)
    for findings, status in ((of_lake, WRONG_INPUT), (of_sources, SOURCE_FAILED)):
        if not all(finding.ok for finding in findings):
            raise typer.Exit(status)


def compact(lake: LakeOption = None, config: ConfigOption = None, form: FormatOption = Format.table) -> None:
    """Merge small files, and apply the configured retention to old reads and snapshots.

    It is safe beside harvests and readers. With no `retention` in the configuration, it deletes only what \
a killed run left behind.
    """
    from harvester.operation.jobs import compact_job

    settings = load_config(config, needs=())
    done = compact_job(settings, settings.lake if lake is None else lake)
    if form == Format.json:
        write_json(done)
    elif form == Format.csv:
        write_csv(list(asdict(done)), [astuple(done)])
    else:
        merged = (
            f"Snapshot {done.snapshot_id} has {done.files_after:,} files in place of {done.files_before:,}."
        )
        say(merged if done.snapshot_id else "Nothing to merge.")
        if done.reads_removed or done.snapshots_removed or done.files_deleted:
            say(
                f"Removed old reads: {done.reads_removed:,}; old snapshots: {done.snapshots_removed:,}; "
                f"files that no snapshot needs: {done.files_deleted:,}."
            )


def _write_findings(findings: "list[Finding]", form: Format) -> None:
    if form == Format.json:
        write_json({"findings": findings})
    elif form == Format.csv:
        write_csv([field.name for field in fields(findings[0])], map(astuple, findings))
    else:
        for finding in findings:
            say(safe_line(f"{'ok  ' if finding.ok else 'FAIL'}  {finding.subject}: {finding.detail}"))
            if finding.remedy:
                say(f"      {finding.remedy}")
