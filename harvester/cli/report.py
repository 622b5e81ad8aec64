"""`harvester report`."""

from pathlib import Path
from typing import Annotated

import typer

from harvester.cli.options import AsOfOption, ConfigOption, Format, FormatOption, LakeOption, SnapshotOption
from harvester.config import load_config
from harvester.outputs.tables import write_csv, write_json
from harvester.outputs.terminal import note, safe_line, say


def report(
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="DIR", help="By default the configured `report_dir`, or ./report."),
    ] = None,
    waivers: Annotated[
        Path | None,
        typer.Option(
            "--waivers", metavar="FILE", help="What to accept. By default the configured `waivers`."
        ),
    ] = None,
    lake: LakeOption = None,
    config: ConfigOption = None,
    as_of: AsOfOption = None,
    snapshot: SnapshotOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Write the morning report: report.html, with report.md, report.json and the graph beside it.

    It has completeness and its trend, what got worse, the sources' freshness, breaks, failures, \
anomalies, drift, untagged personal data, orphans and gaps. It also sends the configured alerts that are due.
    """
    from harvester.operation.jobs import report_job
    from harvester.outputs.coverage import percent
    from harvester.outputs.report.sections import Sections
    from harvester.outputs.report.steps import Steps

    settings = load_config(config, needs=())
    if waivers:
        settings = settings.model_copy(update={"waivers": str(waivers.absolute())})
    folder = out or settings.path(settings.report_dir)
    written = report_job(settings, settings.lake if lake is None else lake, folder, snapshot, as_of)
    for notice in written.notices:
        note(f"{notice.message} {notice.remedy}".strip())
    counts = [(section.title, section.count) for section in Sections(Steps(written.report)).all()]
    if form == Format.json:
        write_json(written.report.to_dict())
    elif form == Format.csv:
        write_csv(("section", "findings"), counts)
    else:
        coverage = written.report.coverage
        say(f"Completeness: {percent(coverage.completeness) if coverage else 'not measured (no catalog)'}.")
        say(" ".join(f"{title}: {count:,}." for title, count in counts))
        say(safe_line(f"Wrote {written.page}, with Markdown and JSON beside it."))
