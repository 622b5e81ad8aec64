"""The keys of harvester.yaml, and reading it: environment variables and relative paths."""

import glob
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, Field, PrivateAttr, StrictBool, StrictStr

from harvester.config import DEFAULT_LAKE
from harvester.config.integrations import OpenLineage, SameAs
from harvester.config.operation import DEFAULT_TARGET, Destinations, Schedule
from harvester.errors import HarvesterError
from harvester.settings import Name, Names, PositiveNumber, Section, load_yaml, read_settings

if TYPE_CHECKING:
    from harvester.records import Label

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")
_PATH_KEYS = ("paths", "catalog")


class CheckRules(Section):
    """The rules of `harvester check`."""

    forbidden: dict[Name, Names] = {}  # a tag, and patterns of the places that its data must not reach
    contracts: dict[Name, Names] = {}  # a pattern of tables, and the columns that they must keep


class CallerKeys(Section):
    """More keys of query tags and comments whose values are kept, by what they name."""

    application: Names = []
    workbook: Names = []
    dashboard: Names = []
    chart: Names = []
    person: Names = []


class SourceKeys(Section):
    """What every source takes beside its `type`. Its connector checks the rest."""

    dialect: StrictStr | None = None
    system: StrictStr | None = None
    database: StrictStr | None = None
    schema_name: StrictStr | None = Field(default=None, alias="schema")  # pydantic has a `schema` of its own
    shards: StrictBool | None = None

    @classmethod
    def names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def of(cls, source: dict[str, Any]) -> "SourceKeys":
        return cls.model_validate({key: source.get(key) for key in cls.names()})


def _is_source(source: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(source.get("type"), str):
        raise ValueError("needs a `type`, such as snowflake, bigquery, postgres or files")
    SourceKeys.of(source)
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


class Prices(Section):
    """What the warehouse charges. Money is shown only for what has a price."""

    currency: Name = "USD"
    credit: PositiveNumber | None = None
    tib_billed: PositiveNumber | None = None
    tib_stored: PositiveNumber | None = None  # for a month


class Config(Section):
    lake: Name = DEFAULT_LAKE
    sources: dict[Name, Annotated[dict[str, Any], AfterValidator(_is_source)]] = Field(default={}, repr=False)
    origins: Names = []
    loaders: Names = []
    production: Names = []
    owners: dict[Name, Name] = {}
    codeowners: Name | None = None
    tags: dict[Name, Names] = {}
    prices: Prices = Prices()
    check: CheckRules = CheckRules()
    waivers: Name | None = None
    callers: CallerKeys = CallerKeys()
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

        prices = self.prices.model_dump(exclude_none=True) if self.prices.model_fields_set else {}
        return [
            *(Label("origin", pattern) for pattern in self.origins),
            *(Label("price", key, str(price)) for key, price in prices.items()),
            *(Label("loader", account) for account in self.loaders),
            *(Label("production", pattern) for pattern in self.production),
            *(Label("owner", pattern, owner) for pattern, owner in self.owners.items()),
            *(Label("tag", pattern, tag) for tag, patterns in self.tags.items() for pattern in patterns),
        ]


class _UnsetError(Exception):
    pass


def read_config(file: Path, optional: Collection[str]) -> Config:
    """A section in `optional` is left out if it names a variable that is not set."""
    document = load_yaml(file)
    if not isinstance(document, dict | None):
        raise HarvesterError(f"{file} should hold `key: value` lines.", "See docs/configuration.md.")
    settings = {}
    for key, section in (document or {}).items():
        try:
            settings[key] = _expand(section)
        except _UnsetError as unset:
            if key not in optional:
                raise HarvesterError(
                    f"{file}: `{key}` names the environment variable {unset}, which is not set.", "Set it."
                ) from None
    config = read_settings(Config, settings, file, document)
    sources = {name: _anchor_source(source, file.parent) for name, source in config.sources.items()}
    lake = _anchor(config.lake, file.parent) if "lake" in config.model_fields_set else config.lake
    config = config.model_copy(update={"lake": lake, "sources": sources})
    config._file = file
    return config


def _expand(value: Any) -> Any:
    if isinstance(value, str):
        return _VARIABLE.sub(_variable, value)
    if isinstance(value, list):
        return [_expand(item) for item in value]
    if isinstance(value, dict):
        return {key: _expand(item) for key, item in value.items()}
    return value


def _variable(match: re.Match[str]) -> str:
    escaped, name = match.groups()
    if escaped:
        return match[0][1:]
    if name not in os.environ:
        raise _UnsetError(name)
    return os.environ[name]


def _anchor_source(source: dict[str, Any], folder: Path) -> dict[str, Any]:
    return source | {key: _anchor(source[key], folder) for key in _PATH_KEYS if key in source}


def _anchor(path: Any, folder: Path) -> Any:
    """A relative path starts from the file's folder, wherever cron happens to run the command."""
    if isinstance(path, list):
        return [_anchor(item, folder) for item in path]
    if isinstance(path, str) and path and "://" not in path:
        start = glob.escape(str(folder)) if "*" in path else folder
        return str(Path(start, os.path.expanduser(path)))
    return path
