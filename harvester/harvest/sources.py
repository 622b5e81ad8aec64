"""The sources of a harvest, and finding their connectors."""

from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any

from harvester.config import Config
from harvester.config.root import SourceKeys
from harvester.dialects import canonical_dialect
from harvester.errors import HarvesterError
from harvester.harvest.request import HarvestRequest
from harvester.records import Connector

_GROUP = "harvester.connectors"
_COMMON_KEYS = {"type", *SourceKeys.names()}


@dataclass(frozen=True, slots=True)
class Source:
    name: str | None  # None for files on the command line
    connector: Connector
    system: str | None  # None to join the lake's system of its dialect
    dialect: str | None
    database: str | None
    schema: str | None


def sources_of(config: Config, request: HarvestRequest) -> list[Source]:
    dialect = None if request.dialect is None else canonical_dialect(request.dialect)
    if request.paths:
        return [_files(request, dialect)]
    sources = [_configured(name, settings, request, dialect) for name, settings in config.sources.items()]
    if request.system and not request.catalogs:
        sources = [source for source in sources if request.system in (source.name, source.system)]
    if request.catalogs:
        sources.append(_files(request, dialect))
    if not sources:
        raise HarvesterError(
            f"No source is named {request.system}." if config.sources else "There is nothing to harvest.",
            "Give a log or SQL files (`harvester harvest FILE…`), or list `sources` in harvester.yaml.",
        )
    # Those that only describe a system wait until it is there.
    return sorted(sources, key=lambda source: source.system is None)


def open_sources(config: Config) -> dict[str, Connector]:
    return {name: _open(name, settings) for name, settings in config.sources.items()}


def _files(request: HarvestRequest, dialect: str | None) -> Source:
    from harvester_connectors.files.connector import FilesConnector

    connector = FilesConnector.of_arguments(
        request.paths,
        request.catalogs,
        encoding=request.encoding,
        date_order=request.date_order,
        timezone=request.timezone,
    )
    return Source(None, connector, request.system, dialect, request.database, request.schema)


def _configured(name: str, settings: dict[str, Any], request: HarvestRequest, dialect: str | None) -> Source:
    common, connector = SourceKeys.of(settings), _open(name, settings)
    own_dialect = common.dialect or connector.dialect
    return Source(
        name,
        connector,
        common.system or (None if getattr(connector, "joins_system", False) else name),
        canonical_dialect(own_dialect) if own_dialect else dialect,
        common.database or request.database,
        common.schema_name or request.schema,
    )


def _open(name: str, settings: dict[str, Any]) -> Connector:
    known = entry_points(group=_GROUP)
    kind = settings["type"].lower()
    if kind not in known.names:
        raise HarvesterError(
            f"Source {name} has the unknown type {settings['type']}.",
            f"Use one of {', '.join(sorted(known.names))}, or install the package that provides it.",
        )
    try:
        connector: type[Connector] = known[kind].load()
        return connector({k: v for k, v in settings.items() if k not in _COMMON_KEYS})
    except HarvesterError as error:
        raise HarvesterError(f"Source {name}: {error.cause}", error.remedy) from error
