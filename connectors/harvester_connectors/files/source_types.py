"""Sources that are files of one kind. Their settings are those of `type: files`."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from harvester.errors import HarvesterError
from harvester_connectors.files.connector import FilesConnector


class DbtConnector(FilesConnector):
    joins_system = True  # it describes a warehouse, and is not one


class OpenLineageConnector(FilesConnector):
    joins_system = True


class DeclaredConnector(FilesConnector):
    joins_system = True


class _ExportsOrPull(FilesConnector):
    """With a `connection`, the source is the warehouse itself."""

    puller: str

    def __new__(cls, settings: Mapping[str, Any]) -> Any:
        if "connection" not in settings and settings.keys() & {"paths", "catalog"}:
            return super().__new__(cls)
        if "connection" not in settings or "paths" in settings:
            raise HarvesterError(
                f"A source of type {cls.dialect} takes either `connection` or `paths`.",
                "Give one. Exports can join a pull's system as a source of their own, with `system`.",
            )
        return resolve_name(cls.puller)(settings)


class RedshiftConnector(_ExportsOrPull):
    dialect = "redshift"
    puller = "harvester_connectors.redshift.connector:RedshiftPull"


class DatabricksConnector(_ExportsOrPull):
    dialect = "databricks"
    puller = "harvester_connectors.databricks.connector:DatabricksPull"
