"""PostgreSQL: its server logs, its catalog, and pg_stat_statements."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harvester_connectors.postgres.connector import PostgresConnector

__all__ = ["PostgresConnector"]


def __getattr__(name: str) -> Any:
    """Every harvest of files loads this package, and none needs the live connector."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from harvester_connectors.postgres import connector

    return getattr(connector, name)
