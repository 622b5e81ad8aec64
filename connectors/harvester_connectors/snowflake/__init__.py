"""Snowflake: its ACCOUNT_USAGE views, pulled live or read from exports."""

from harvester_connectors.snowflake.connector import SnowflakeConnector

__all__ = ["SnowflakeConnector"]
