"""What a harvest is asked, and what it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from harvester.errors import HarvesterError
from harvester.records import Notice

Progress = Callable[[str], None]

# These add up to `statements_read`.
OUTCOMES = ("with_lineage", "read_only", "no_lineage", "failed", "not_understood", "seen_before")


@dataclass(frozen=True, slots=True)
class HarvestRequest:
    """With no `paths` or `catalogs`, the configured sources are pulled."""

    lake: str
    paths: Sequence[Path] = ()
    catalogs: Sequence[Path] = ()
    dialect: str | None = None
    system: str | None = None
    database: str | None = None
    schema: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    workers: int | None = None
    # For `paths` and `catalogs`; a configured source has settings of these names.
    encoding: str | None = None
    date_order: str | None = None
    timezone: str | None = None
    now: datetime | None = None  # for the demo: when what has no time of its own takes effect

    def __post_init__(self) -> None:
        if self.since and self.until and self.since >= self.until:
            raise HarvesterError("--since is not before --until.", "Swap them, or widen the period.")
        if self.workers is not None and self.workers < 1:
            raise HarvesterError(f"{self.workers} workers can do nothing.", "Give 1 or more.")
        for key in ("encoding", "date_order", "timezone"):
            if getattr(self, key) and not (self.paths or self.catalogs):
                raise HarvesterError(
                    f"--{key.replace('_', '-')} is for files named on the command line.",
                    f"Set `{key}` on the source.",
                )


@dataclass(slots=True)
class Summary:
    snapshot_id: int | None = None  # None if nothing was committed
    found_news: bool = False
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(("statements_read", *OUTCOMES), 0))
    notices: list[Notice] = field(default_factory=list)
    failed_sources: list[str] = field(default_factory=list)
