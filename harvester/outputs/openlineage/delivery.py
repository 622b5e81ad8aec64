"""Sending the tables whose lineage changed to the configured endpoint."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

from harvester.config import Config
from harvester.config.integrations import OpenLineage
from harvester.declared.known import Node
from harvester.errors import HarvesterError
from harvester.lake.manifest import newest_manifest
from harvester.lake.reader import Reader
from harvester.lake.store import open_store
from harvester.outputs.openlineage.events import Events
from harvester.phrases import counted
from harvester.records import Notice

if TYPE_CHECKING:
    from openlineage.client.transport.http import HttpTransport

_STATE = "openlineage"
_NEXT_TIME = "The next harvest tries again."
_REFUSALS = (400, 413, 422)  # of one event; the others may still be taken
_MOST_REFUSALS_IN_A_ROW = 20


def deliver(config: Config, lake: str | os.PathLike[str]) -> list[Notice]:
    """Never raises for a failed delivery: what was not taken stays due."""
    if config.openlineage.url is None:
        return []
    try:
        store = open_store(lake)
        manifest = newest_manifest(store)
        if manifest is None:
            return []
        with Reader(store, manifest, memory_limit=config.memory_limit) as reader:
            return _deliver(reader, config)
    except HarvesterError as error:
        return [Notice(f"OpenLineage events were not sent: {error.cause}", error.remedy)]


def _deliver(reader: Reader, config: Config) -> list[Notice]:
    events = Events(reader, config)
    # Another endpoint, or other names, start from nothing. The address may hold a secret.
    identity = [config.openlineage.url, config.openlineage.endpoint, config.openlineage.namespaces]
    receiver = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
    state = reader.store.read_state(_STATE) or {}
    if state.get("receiver") != receiver:
        state = {}
    if state.get("snapshot") == reader.manifest.snapshot_id:
        return []
    sent = {Node(system, table): digest for system, table, digest in state.get("tables", ())}
    digests = events.digests()
    due = {table for table in digests.keys() | sent.keys() if digests.get(table) != sent.get(table)}
    failures: list[str] = []
    try:
        for table in _send(events, due, config.openlineage, failures) if due else ():
            due.discard(table)
            sent[table] = digests.get(table, "")
    finally:
        tables = [[*table, digest] for table, digest in sorted(sent.items()) if digest]
        snapshot = None if due else reader.manifest.snapshot_id
        reader.store.write_state(_STATE, {"receiver": receiver, "snapshot": snapshot, "tables": tables})
    if not due:
        return []
    count = counted(len(due), "table")
    return [Notice(f"The OpenLineage events of {count} were not sent: {failures[-1]}.", _NEXT_TIME)]


def _send(events: Events, due: set[Node], settings: OpenLineage, failures: list[str]) -> Iterator[Node]:
    """The tables whose events were taken."""
    with closing(_transport(settings)) as transport:
        refused = 0
        for table, run in events.runs(sorted(due)):
            status, failure = _emit(transport, run)
            if failure is None:
                refused = 0
                yield table
                continue
            failures.append(failure)
            refused += 1
            if status not in _REFUSALS or refused == _MOST_REFUSALS_IN_A_ROW:
                return


def _emit(transport: "HttpTransport", run: list[Any]) -> tuple[int | None, str | None]:
    """An HTTP status and what went wrong. The library's own message would show the address."""
    import requests

    try:
        for event in run:
            response = transport.emit(event)
            if response.request.method != "POST":  # a redirect turned it into a GET, with no event
                return response.status_code, "the endpoint redirects elsewhere"
    except requests.HTTPError as error:
        status = error.response.status_code if error.response is not None else None
        return status, f"the endpoint answered HTTP {status}"
    except (OSError, ValueError) as error:
        return None, f"the endpoint could not be reached ({type(error).__name__})"
    return None, None


def _transport(settings: OpenLineage) -> "HttpTransport":
    """The client's transport alone: the client itself would add this machine's environment and git remote."""
    try:
        from openlineage.client.transport.http import ApiKeyTokenProvider, HttpConfig, HttpTransport
    except ImportError as error:
        raise HarvesterError(
            "its client is not installed.",
            "Install the extra: in a clone of lineage-harvester, run pip install '.[openlineage]'",
        ) from error
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # its warnings on a retry show the address
    # The last slash keeps a path in the address, such as DataHub's /openapi/openlineage.
    url = f"{(settings.url or '').rstrip('/').removesuffix('/' + settings.endpoint.strip('/'))}/"
    retry = {"total": 2, "read": 0, "backoff_factor": 0.2, "allowed_methods": ["POST"]}
    config = HttpConfig(url, settings.endpoint.lstrip("/"), settings.timeout, retry=retry)
    if settings.api_key:
        config.auth = ApiKeyTokenProvider({"api_key": settings.api_key})
    return HttpTransport(config)
