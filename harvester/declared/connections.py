"""The OpenLineage namespaces that the sources' connections imply."""

import re
from collections.abc import Mapping
from typing import Any

from harvester.config import Config
from harvester.namespaces import default_namespace

_URL_SERVER = re.compile(r"postgres(?:ql)?://(?:[^/]*@)?([\w.-]+(?::\d+)?)(?:[/?][^@]*)?")
_KEYWORD = re.compile(r"(\w+)\s*=\s*('(?:[^'\\]|\\.)*'|\S+)")


def connected_namespaces(config: Config) -> dict[str, str]:
    servers = {name: _server(source) for name, source in config.sources.items()}
    return {
        name: default_namespace(config.sources[name]["type"], server)
        for name, server in servers.items()
        if server
    }


def _server(source: Mapping[str, Any]) -> str | None:
    connection, dsn = source.get("connection"), source.get("dsn")
    if source["type"] == "snowflake" and isinstance(connection, Mapping):
        return str(connection.get("account") or "")
    if source["type"] != "postgres" or not isinstance(dsn, str):
        return None
    if "://" in dsn:
        found = _URL_SERVER.fullmatch(dsn)
        return found[1] if found else None
    values = {key: value.strip("'") for key, value in _KEYWORD.findall(dsn)}
    server = f"{values.get('host', '')}:{values.get('port', 5432)}"
    return server if re.fullmatch(r"[\w.-]+:\d+", server) else None
