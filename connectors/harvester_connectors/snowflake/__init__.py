"""Snowflake: its ACCOUNT_USAGE views, pulled live or read from exports."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harvester_connectors.snowflake.connector import SnowflakeConnector

__all__ = ["SnowflakeConnector"]


def __getattr__(name: str) -> Any:
    """Every harvest of files loads this package, and none needs the live connector."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from harvester_connectors.snowflake import connector

    return getattr(connector, name)
