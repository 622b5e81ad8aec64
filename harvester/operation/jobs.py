"""A harvest, a report and a compaction with their follow-ups, for the commands and the scheduler alike.

Each job imports its own machinery, so that a harvest does not load the report's, nor a report the parser.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harvester.config import Config, find_config
from harvester.errors import HarvesterError
from harvester.harvest.request import HarvestRequest, Progress, Summary
from harvester.operation.events import Level, emit
from harvester.records import Notice

if TYPE_CHECKING:
    from harvester.lake.compaction import Compaction
    from harvester.questions.report.answer import Report


@dataclass(frozen=True, slots=True)
class WrittenReport:
    report: "Report"
    page: Path | None
    notices: list[Notice]


def harvest_job(config: Config, request: HarvestRequest, progress: Progress | None = None) -> Summary:
    """A follow-up that fails adds a notice, and never fails the harvest."""
    from harvester.lake.checking import one_command

    with one_command():
        return _harvest_and_follow_up(config, request, progress)


def _harvest_and_follow_up(config: Config, request: HarvestRequest, progress: Progress | None) -> Summary:
    from harvester.harvest.run import harvest

    started = datetime.now(UTC)
    try:
        summary = harvest(config, request, progress)
    except HarvesterError as error:
        # Nobody is there to read the error of a run with no options of its own.
        if config.sources and not (request.paths or request.catalogs or request.system or request.dialect):
            _watch_harvest(config, request, started, [], error.cause)
        raise
    succeeded = [
        name
        for name, source in config.sources.items()
        if request.system in (None, name, source.get("system")) and name not in summary.failed_sources
    ]
    summary.notices += _watch_harvest(config, request, started, succeeded)
    if config.openlineage.url:
        from harvester.outputs.openlineage.delivery import deliver

        summary.notices += deliver(config, request.lake)
    return summary


def _watch_harvest(
    config: Config,
    request: HarvestRequest,
    started: datetime,
    succeeded: list[str],
    refusal: str | None = None,
) -> list[Notice]:
    if not (config.alerts or config.metrics_file):
        return []
    from harvester.operation.watch import watch
    from harvester.questions.report.sources import HarvestAttempt

    return watch(config, request.lake, None if request.paths else HarvestAttempt(started, succeeded, refusal))


def report_job(
    config: Config, lake: str, folder: Path | None, snapshot: int | None = None, as_of: datetime | None = None
) -> WrittenReport:
    """A report on the past, or with no folder, sends no alert and is no baseline for the next one."""
    from harvester.lake.checking import one_command

    with one_command():
        return _report_and_follow_up(config, lake, folder, snapshot, as_of)


def _report_and_follow_up(
    config: Config, lake: str, folder: Path | None, snapshot: int | None, as_of: datetime | None
) -> WrittenReport:
    from harvester.lake.reader import open_reader
    from harvester.outputs.files import write_file
    from harvester.outputs.graph.page import explorer
    from harvester.outputs.report.render import render
    from harvester.outputs.report.steps import GRAPH, Steps
    from harvester.questions.check.findings import configured_waivers
    from harvester.questions.graph import TooLargeError
    from harvester.questions.report.build import build_report
    from harvester.questions.report.memory import recall, remember

    live = snapshot is None and as_of is None
    labels = config.labels() if config.file else None
    with open_reader(lake, snapshot, as_of, labels, config.memory_limit) as reader:
        now = datetime.now(UTC) if live else as_of or reader.manifest.committed_at
        last, points = recall(reader, now) if live else (None, [])
        report = build_report(
            reader,
            now=now,
            target=config.completeness_target,
            configured_sources=config.sources,
            last=last,
            known_trend=points,
            waivers=configured_waivers(config),
        )
        if folder is None:
            return WrittenReport(report, None, [])
        notices, files = [], {}
        try:
            files[GRAPH] = explorer(reader, None)
        except TooLargeError as error:
            notices.append(Notice(f"The report has no graph beside it: {error.cause}", error.remedy))
    moment = ["--as-of", as_of.isoformat()] if as_of else []
    moment += [] if snapshot is None else ["--snapshot", str(snapshot)]
    files |= render(Steps(report, _lake_options(config, lake), moment, GRAPH in files))
    for name, text in files.items():
        write_file(folder / name, text)
    if live:
        try:
            remember(reader.store, report, last)
        except HarvesterError as error:
            notices.append(Notice(f"The next report cannot be compared with this one: {error.cause}"))
        if config.alerts or config.metrics_file:
            from harvester.operation.watch import watch

            notices += watch(config, lake)
    return WrittenReport(report, folder / "report.html", notices)


def _lake_options(config: Config, lake: str) -> list[str]:
    """What another command needs, in this working folder, to open the same lake."""
    options = ["--config", str(config.file)] if config.file and config.file != find_config(None) else []
    return options + ["--lake", lake] * (lake != config.lake)


def compact_job(config: Config, lake: str) -> "Compaction":
    from harvester.lake.compaction import compact
    from harvester.lake.store import open_store

    kept = config.retention
    return compact(open_store(lake), kept.reads_days, kept.snapshots_days, config.memory_limit)


def run_scheduled(job: str, config: Config) -> dict[str, Any]:
    """Gives the fields of the job's last line in the scheduler's log."""
    if not config.metrics_file:
        config = config.model_copy(update={"metrics_file": f"{config.report_dir}/harvester.prom"})
    if job == "harvest":
        summary = harvest_job(config, HarvestRequest(config.lake))
        _log(job, summary.notices)
        return {
            "snapshot_id": summary.snapshot_id,
            "failed_sources": summary.failed_sources,
            **summary.counts,
        }
    if job == "report":
        written = report_job(config, config.lake, config.path(config.report_dir))
        _log(job, written.notices)
        coverage = written.report.coverage
        return {"page": str(written.page), "completeness": coverage.completeness if coverage else None}
    return asdict(compact_job(config, config.lake))


def _log(job: str, notices: Iterable[Notice]) -> None:
    for notice in notices:
        level: Level = "error" if notice.failed else "warning"
        emit("notice", level, job=job, message=notice.message, remedy=notice.remedy)
