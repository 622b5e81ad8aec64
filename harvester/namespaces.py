"""URLs, and OpenLineage's names of datasets, both ways: https://openlineage.io/docs/spec/naming."""

import re

from harvester.names import is_location, kind_of, starred_location

# The job namespace of the events that we write. Their expressions are already masked.
OWN_NAMESPACE = "lineage-harvester"

# The dialects whose tables a scheme can name. A metastore serves several engines.
_LAKEHOUSE = ("hive", "spark", "databricks", "athena", "trino", "presto")
_DIALECTS = {
    "arn": _LAKEHOUSE,
    "awsathena": ("athena", "trino"),
    "bigquery": ("bigquery",),
    "fabric-warehouse": ("fabric", "tsql"),
    "hive": _LAKEHOUSE,
    "mssql": ("tsql",),
    "sqlserver": ("tsql",),
    "unitycatalog": ("databricks", "spark"),
}
_SCHEMES = {"athena": "awsathena", "databricks": "unitycatalog", "spark": "hive", "tsql": "mssql"}
_SAME_SCHEME = {
    "abfs": "abfss",
    "gcs": "gs",
    "postgresql": "postgres",
    "s3a": "s3",
    "s3n": "s3",
    "wasb": "wasbs",
}
_PORTS = {"postgres": 5432, "redshift": 5439, "mysql": 3306, "mssql": 1433, "oracle": 1521}
_STORAGE = frozenset({"abfss", "azure", "dbfs", "file", "gs", "hdfs", "s3", "wasbs"})
_URL = re.compile(r"([a-z][a-z0-9+.-]*)://([^/]*)(.*)", re.IGNORECASE | re.DOTALL)
_SYSTEM = re.compile(r"([\w-]+):(?!//)\s*(.+)", re.DOTALL)
_JDBC = re.compile(r"jdbc:", re.IGNORECASE)  # Spark names a database that it does not know by its JDBC URL
_LOGIN_OR_OPTIONS = re.compile(r"(?<=:)[^:/@]*/[^@]{0,200}(?=@)|[?;].*", re.DOTALL)
_PASSWORD = re.compile(r"(?<=://)[^/:@]*:(?![0-9]+[/?;])[^@]{0,200}@")  # a secret key may hold a slash


def plain_url(url: str, keep_scheme: bool = False) -> str:
    """No credentials or query string, and one spelling for a scheme unless it is kept: `s3a` is `s3`."""
    wrapped = _JDBC.match(url)
    if wrapped:
        rest = url[wrapped.end() :]
        return plain_url(rest) if _URL.match(rest) else wrapped[0] + _LOGIN_OR_OPTIONS.sub("", rest)
    found = _URL.match(_PASSWORD.sub("", url, count=1))
    if not found:
        return url
    scheme = _SAME_SCHEME.get(found[1].lower(), found[1].lower())
    host = found[2].partition("?")[0]
    user, _, server = host.rpartition("@")
    # Azure names a container where others name a user.
    keeps_user = scheme in ("abfss", "wasbs") and ":" not in user
    path = "" if "?" in found[2] else found[3].partition("?")[0]
    return f"{found[1] if keep_scheme else scheme}://{host if keeps_user else server.partition(';')[0]}{path}"


def plain_namespace(namespace: str) -> str:
    """A form in which two spellings of one server are equal."""
    plain = plain_url(namespace).lower().rstrip("/")
    port = _PORTS.get(plain.partition(":")[0])
    return plain.removesuffix(f":{port}") if port else plain


def dialects_of(namespace: str) -> tuple[str, ...]:
    scheme = plain_namespace(namespace).partition(":")[0]
    return _DIALECTS.get(scheme, (scheme,))


def location_root(location: str) -> str:
    """The bucket or server of a location."""
    found = _URL.match(location)
    return f"{found[1]}://{found[2]}" if found and found[2] else "file"


def node_of(namespace: str, name: str) -> tuple[str | None, str]:
    """A dataset as a system and a table. A location has no system of its own, and is named by its URL."""
    namespace = plain_url(namespace)
    scheme = namespace.partition(":")[0].lower()
    if namespace in ("file", "file:", "file://"):
        return None, starred_location(name if is_location(name) else f"/{name}")
    if scheme in _STORAGE and is_location(namespace):
        return None, starred_location(plain_url(f"{namespace.rstrip('/')}/{name.lstrip('/')}"))
    return table_of(namespace, name)


def table_of(namespace: str, name: str) -> tuple[str, str]:
    if namespace.startswith("arn:aws:glue:") and name.startswith("table/"):
        name = name.removeprefix("table/").replace("/", ".", 1)
    return plain_url(namespace), plain_url(name)


def default_namespace(dialect: str, server: str) -> str:
    if dialect == "bigquery":
        return "bigquery"
    scheme = _SCHEMES.get(dialect, dialect or "sql")
    port = _PORTS.get(scheme)
    return f"{scheme}://{server}:{port}" if port and ":" not in server else f"{scheme}://{server}"


def dataset_of(namespace: str, table: str) -> tuple[str, str]:
    """A node as a namespace and a name. A location does not take its system's namespace."""
    found = _URL.match(table)
    if not found:
        return "file" if kind_of(table) == "location" else namespace, table
    if not found[2]:
        return found[1], found[3]
    return f"{_SAME_SCHEME.get(found[1], found[1])}://{found[2]}", found[3].lstrip("/") or "/"


def split_system(name: str) -> tuple[str | None, str]:
    """`prod:raw.orders` is a name in the system `prod`. A URL's scheme is no system."""
    found = _SYSTEM.fullmatch(name.strip())
    return (found[1], plain_url(found[2])) if found else (None, plain_url(name.strip()))
