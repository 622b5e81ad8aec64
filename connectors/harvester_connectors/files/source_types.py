"""Sources that are files of one kind. Their settings are those of `type: files`."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import Any

from harvester.errors import HarvesterError
from harvester.records import Batch, Catalog, Cursor, Pull, Scripts
from harvester_connectors.files.connector import FilesConnector


class DbtConnector(FilesConnector):
    joins_system = True  # it describes a warehouse, and is not one

    def pull(self, request: Pull) -> Iterator[Batch]:
        """The cursor has the time of the newest artifact, by which the source goes quiet."""
        times = [request.cursor.get("written_at", "")]
        for batch in super().pull(request):
            if isinstance(batch, Catalog | Scripts) and batch.written_at:
                times.append(min(batch.written_at, request.now).isoformat())
            yield Cursor({**batch.value, "written_at": max(times)}) if isinstance(batch, Cursor) else batch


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
