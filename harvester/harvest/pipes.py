"""A pipe can be read only once, but a harvest that loses a race pulls its sources again."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from harvester.config import Config
from harvester.harvest.request import HarvestRequest
from harvester.harvest.sources import Source
from harvester.records import Batch, Connector, Pull


def repeatable(source: Source, config: Config, request: HarvestRequest) -> Source:
    """The source, made to remember what it gave if one of its files is a pipe."""
    given: list[Any] = [*request.paths, *request.catalogs]
    if source.name is not None:
        settings = [config.sources[source.name].get(key) for key in ("paths", "catalog")]
        given = [path for value in settings for path in (value if isinstance(value, list) else [value])]
    if any(_is_pipe(str(path)) for path in given):
        return replace(source, connector=cast(Connector, _Remembering(source.connector)))
    return source


def _is_pipe(path: str) -> bool:
    path = os.path.expanduser(path)
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


class _Remembering:
    """In memory, since the batches are not masked yet."""

    def __init__(self, connector: Connector) -> None:
        self._connector = connector
        self._rest: Iterator[Batch] | None = None
        self._given: list[Batch] = []
        self._failure: Exception | None = None

    def pull(self, request: Pull) -> Iterator[Batch]:
        self._rest = self._rest or self._connector.pull(request)
        yield from self._given
        if self._failure:
            raise self._failure
        try:
            for batch in self._rest:
                self._given.append(batch)
                yield batch
        except Exception as error:
            self._failure = error
            raise

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connector, name)
