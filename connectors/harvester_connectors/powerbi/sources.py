"""Power Query's connectors: which table a navigation reaches, and which SQL a native query runs."""

import re
from dataclasses import replace
from typing import Any

from msgspec.structs import replace as changed

from harvester.records import Connection, Field, Node, Problem
from harvester_connectors.powerbi.documents import Json, part, text
from harvester_connectors.powerbi.m_values import HOLE, Place, written

# Each connector's dialect, and how many names lead to a table. Another is read by its navigation's kinds.
_CONNECTORS = {
    "Snowflake.Databases": ("snowflake", 3),
    "GoogleBigQuery.Database": ("bigquery", 3),
    "GoogleBigQueryAad.Database": ("bigquery", 3),
    "Databricks.Catalogs": ("databricks", 3),
    "DatabricksMultiCloud.Catalogs": ("databricks", 3),
    "Databricks.Query": ("databricks", 3),
    "DatabricksMultiCloud.Query": ("databricks", 3),
    "AmazonAthena.Databases": ("athena", 3),
    "AmazonRedshift.Database": ("redshift", 2),
    "Sql.Databases": ("tsql", 2),
    "Sql.Database": ("tsql", 1),
    "Fabric.Warehouse": ("tsql", 3),
    "Lakehouse.Contents": ("tsql", 3),
    "PostgreSQL.Database": ("postgres", 2),
    "MySQL.Database": ("mysql", 1),
    "MariaDB.Contents": ("mysql", 2),
    "Oracle.Database": ("oracle", 2),
    "Teradata.Database": ("teradata", 2),
    "ApacheSpark.Tables": ("spark", 2),
    "AzureSpark.Tables": ("spark", 2),
    "AzureDataExplorer.Contents": ("kusto", 1),
    "Kusto.Contents": ("kusto", 1),
}
_NO_SCHEMAS = ("mysql", "kusto")  # their databases hold tables directly
_ANY_PRODUCT = ("Odbc", "OleDb", "AdoDotNet")
_DRIVERS = {"sqlncli|msoledbsql|sqloledb|sqlclient|sql server|^tds$": "tsql", "postgres": "postgres"} | {
    name: name for name in ("snowflake", "redshift", "bigquery", "databricks", "oracle", "mysql", "teradata")
}
_SETTING = re.compile(r'([^=;]*+)=?\s*+("[^"]*+"|\{[^}]*+\}|[^;]*+)')  # a password may hold a semicolon
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_CALL = re.compile(r"\s*(?:exec|execute|call)\s", re.IGNORECASE)
# A part that is built at a refresh changes no lineage inside a string or a comment, or where a value goes.
_SQL_PARTS = re.compile(
    rf"""('[^']*+'?|--[^\n]*)|((?:[=<>]|\b(?:in\s*+\(|top|limit|between))\s*+){HOLE}++(?![\w.])"""
    rf"""|[\w.`"\[\]{HOLE}]++""",
    re.IGNORECASE,
)


def setting(connection_string: str, *keys: str) -> str | None:
    pairs = (found.groups() for found in _SETTING.finditer(connection_string))
    return next((value.strip(' "{}') for key, value in pairs if key.strip().lower() in keys), None)


def data_source(given: Json) -> Place:
    """One that a model of Analysis Services declares apart from its queries."""
    string, details = text(given, "connectionString"), part(given, "connectionDetails")
    host = text(details, "address", "server") or setting(string, "data source", "server", "dsn")
    driver = text(details, "protocol") or setting(string, "provider", "driver") or text(given, "provider")
    database = text(details, "address", "database") or setting(string, "initial catalog", "database")
    return Place(
        "a data source", by_driver(host or text(given, "name"), driver, database), 1 if database else 99
    )


def by_driver(name: str, driver: str, database: str | None) -> Connection:
    """A connection string names its product only through its driver."""
    dialect = next((dialect for word, dialect in _DRIVERS.items() if re.search(word, driver.lower())), None)
    return Connection(name, dialect, database or None, dialect_is_guess=not dialect)


def connect(function: str, arguments: list[Any]) -> tuple[Place, Any]:
    """The connection, and the query that is given with it."""
    product, _, verb = function.partition(".")
    dialect, depth = _CONNECTORS.get(function, (product.lower(), 99))
    host, second, third = (*arguments, None, None, None)[:3]
    options = next((one for one in arguments if isinstance(one, dict)), {})
    name, query = _name(host) or product, options.get("Query")
    if product in _ANY_PRODUCT:
        string = (
            name if isinstance(host, str) else ";".join(f"{k}={_name(v) or ''}" for k, v in options.items())
        )
        database = setting(string, "database", "initial catalog")
        key = setting(string, "dsn", "server", "data source") or name
        connection = by_driver(key, setting(string, "driver", "provider") or "", database)
        connection = changed(connection, schema=setting(string, "schema") or None)
        return Place(function, connection, depth), second if verb == "Query" else query
    schema = None
    database = _name(second) if verb == "Database" or dialect == "kusto" else None
    if dialect == "kusto":
        query, depth = third, depth + (len(arguments) < 2)
    elif dialect == "databricks":
        database, schema = _name(options.get("Catalog")), _name(options.get("Database"))
    if database and _ID.fullmatch(database):  # Fabric's id for it, which no log or catalog has
        name, database = database, None
    connection = (
        Connection(name, dialect, schema=database)
        if dialect in _NO_SCHEMAS
        else Connection(name, dialect, database, schema)
    )
    return Place(function, connection, depth), query


def navigate(place: Place, key: dict[str, Any]) -> Place:
    names = [_name(key[word]) for word in ("Catalog", "Schema") if word in key]
    own = next((word for word in ("Item", "Name", "Id") if word in key), None)
    path = (*place.path, *names, *([_name(key[own])] if own else []))
    kind = key.get("Kind") or key.get("ItemKind")
    by_place = own is not None and (bool(names) or len(path) >= place.depth)
    is_table = kind not in ("Database", "Schema", "Folder") if kind else by_place
    return replace(place, path=path, is_table=is_table and own is not None)


def table_step(place: Place) -> Node:
    if not place.is_table:
        return Node("", "step", problem=Problem(f"it reads {place.function}", "sources_unknown"))
    database, schema, table = (None, None, *place.path)[-3:]
    unnamed = Problem("a name in its navigation has no value in the file", "dynamic_sql")
    if table is None:
        return Node("", "step", problem=unnamed)
    if schema is None:
        connection = changed(place.connection, database=database or place.connection.database)
        doubts = (Field("", problem=unnamed),) if len(place.path) > place.depth - 1 > 0 else ()
        return Node("", "step", connection=connection, table=(table,), conditions=doubts)
    return Node("", "step", connection=place.connection, table=tuple(filter(None, (database, schema, table))))


def query_step(place: Place, query: Any) -> Node:
    own = place.connection
    path = [own.database, *place.path] if place.depth < 3 and own.database else [*place.path]
    database, schema = [*path, None, None][:2]
    connection = changed(own, database=database or own.database, schema=schema or own.schema)
    sql = written(query)
    if own.dialect == "analysisservices":
        return Node("", "step", problem=Problem("it queries another model", "sources_unknown"))
    if _CALL.match(sql):
        return Node("", "step", problem=Problem("its SQL calls a procedure", "procedure_call"))

    def filled(found: re.Match[str]) -> str:
        return (
            found[0].replace(HOLE, "0") if found.lastindex else f" {HOLE} " if HOLE in found[0] else found[0]
        )

    sql = _SQL_PARTS.sub(filled, sql) if HOLE in sql else sql
    problem = Problem("a part of its SQL is built at each refresh", "dynamic_sql") if HOLE in sql else None
    texts = (sql.replace(HOLE, "?"),) if sql.strip(f" {HOLE}") else ()
    return Node("", "step", connection=connection, sql=texts, problem=problem)


def _name(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None
