"""The keys of harvester.yaml."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, Field, PrivateAttr, StrictBool, StrictStr

from harvester.config import DEFAULT_LAKE
from harvester.config.check import CheckRules
from harvester.config.integrations import OpenLineage, SameAs
from harvester.config.operation import DEFAULT_TARGET, Destinations, Schedule
from harvester.settings import Name, Names, Section

if TYPE_CHECKING:
    from harvester.records import Label


class _SourceKeys(Section):
    """What every source takes beside its `type`. Its connector checks the rest."""

    dialect: StrictStr | None = None
    system: StrictStr | None = None
    database: StrictStr | None = None
    schema_name: StrictStr | None = Field(default=None, alias="schema")  # pydantic has a `schema` of its own
    shards: StrictBool | None = None


def _is_source(source: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(source.get("type"), str):
        raise ValueError("needs a `type`, such as snowflake, bigquery, postgres or files")
    shared = (field.alias or name for name, field in _SourceKeys.model_fields.items())
    _SourceKeys.model_validate({key: source.get(key) for key in shared})
    return source


def _is_size(size: str) -> str:
    if not re.fullmatch(r"[1-9]\d{0,5}(\.\d+)? ?[MGT]i?B", size, re.IGNORECASE):
        raise ValueError("should be a size, such as 700MB or 4GB")
    return size


class Analysis(Section):
    workers: int | None = Field(default=None, ge=1)  # None: as many as the CPU quota allows
    time_limit: float = Field(default=60, gt=0, le=86_400)  # seconds for one statement
    dask_scheduler: Name | None = None


class Retention(Section):
    """What `harvester compact` removes. None keeps for ever."""

    reads_days: int | None = Field(default=None, ge=1, le=100_000)
    snapshots_days: int | None = Field(default=None, ge=1, le=100_000)


class Config(Section):
    lake: Name = DEFAULT_LAKE
    sources: dict[Name, Annotated[dict[str, Any], AfterValidator(_is_source)]] = Field(default={}, repr=False)
    origins: Names = []
    loaders: Names = []
    owners: dict[Name, Name] = {}
    tags: dict[Name, Names] = {}
    check: CheckRules = CheckRules()
    keep_literals: bool = False
    memory_limit: Annotated[str, AfterValidator(_is_size)] | None = None
    analysis: Analysis = Analysis()
    retention: Retention = Retention()
    same_as: SameAs = {}
    openlineage: OpenLineage = OpenLineage()
    schedule: Schedule = Schedule()
    alerts: Destinations = []
    completeness_target: float = Field(default=DEFAULT_TARGET, ge=0, le=1)
    report_dir: Name = "report"
    metrics_file: Name | None = None

    _file: Path | None = PrivateAttr(None)

    @property
    def file(self) -> Path | None:
        """None for the defaults."""
        return self._file

    @property
    def folder(self) -> Path:
        """What relative paths start from."""
        return self._file.parent if self._file else Path()

    def path(self, setting: str) -> Path:
        return self.folder / Path(setting).expanduser()

    def labels(self) -> "list[Label]":
        from harvester.records import Label

        return [
            *(Label("origin", pattern) for pattern in self.origins),
            *(Label("loader", account) for account in self.loaders),
            *(Label("owner", pattern, owner) for pattern, owner in self.owners.items()),
            *(Label("tag", pattern, tag) for tag, patterns in self.tags.items() for pattern in patterns),
        ]
