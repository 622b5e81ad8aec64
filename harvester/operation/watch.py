"""After a harvest or a report: the metrics file and the alerts, where they are configured."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from harvester.config import Config
from harvester.errors import HarvesterError
from harvester.lake.manifest import Manifest, NoLakeError
from harvester.lake.reader import open_reader
from harvester.operation.events import describe
from harvester.outputs.files import write_file
from harvester.questions.coverage import Tally, tally
from harvester.questions.report.answer import SourceStatus
from harvester.questions.report.sources import HarvestAttempt, note_attempt, sources
from harvester.records import Notice

_LABEL_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


def watch(config: Config, lake: str, attempt: HarvestAttempt | None = None) -> list[Notice]:
    """Never raises."""
    notices: list[Notice] = []
    with (
        _noting(notices, "Alerts and metrics were left out"),
        open_reader(lake, labels=config.labels(), memory_limit=config.memory_limit) as reader,
    ):
        now = datetime.now(UTC)
        if attempt:
            note_attempt(reader.store, attempt)
        freshness, columns = sources(reader, config.sources, now), tally(reader)
        if config.metrics_file:
            with _noting(notices, "The metrics file was not written"):
                _write_metrics(config.path(config.metrics_file), reader.manifest, freshness, columns)
        if config.alerts:
            from harvester.operation.alerts import send_alerts
            from harvester.questions.check.findings import configured_waivers

            waivers = []
            with _noting(notices, "Alerts were judged without the waivers"):
                waivers = configured_waivers(config)
            notices += send_alerts(reader, config, freshness, columns, now, waivers)
    return notices


@contextmanager
def _noting(notices: list[Notice], consequence: str) -> Iterator[None]:
    try:
        yield
    except NoLakeError:
        pass  # a first harvest that found nothing
    except HarvesterError as error:
        notices.append(Notice(f"{consequence}: {error.cause}", error.remedy))
    except Exception as error:
        notices.append(Notice(f"{consequence}: {describe(error)}.", "The next run tries again."))


def _write_metrics(path: Path, manifest: Manifest, sources: Sequence[SourceStatus], columns: Tally) -> None:
    """A text file for Prometheus, as node_exporter's textfile collector reads it."""
    labelled = [(f'{{source="{source.name.translate(_LABEL_ESCAPES)}"}}', source) for source in sources]
    lines = [
        *_gauge(
            "last_success_timestamp_seconds",
            "When the source was last pulled with success.",
            {label: _seconds(source.last_success) or 0 for label, source in labelled},
        ),
        *_gauge(
            "lag_seconds",
            "How old the source's newest statement was when this file was written.",
            {label: source.lag_seconds for label, source in labelled},
        ),
        *_gauge(
            "source_failed",
            "1 if the source's last pull failed.",
            {label: int(source.status == "failed") for label, source in labelled},
        ),
        *_gauge(
            "completeness_ratio",
            "The share of catalog columns that are traced or origins.",
            {"": columns.completeness},
        ),
        *_gauge("catalog_columns", "The columns of the catalog.", {"": columns.total}),
        *_gauge("snapshot", "The number of the newest snapshot.", {"": manifest.snapshot_id}),
    ]
    write_file(path, "\n".join(lines) + "\n")


def _gauge(name: str, meaning: str, samples: dict[str, float | None]) -> Iterator[str]:
    yield f"# HELP harvester_{name} {meaning}"
    yield f"# TYPE harvester_{name} gauge"
    yield from (f"harvester_{name}{label} {value}" for label, value in samples.items() if value is not None)


def _seconds(time: datetime | None) -> int | None:
    return int(time.timestamp()) if time else None
