"""Each of a manifest's functions as the CREATE FUNCTION that its adapter would run."""

from collections.abc import Iterator

from harvester_connectors.dbt.manifest import Manifest, Node, config_of


def create_statements(manifest: Manifest, node: Node) -> Iterator[str]:
    """One for each overload that was compiled."""
    overloads = (
        {**node, **given, "compiled_code": given.get("compiled_body")}
        for given in node.get("overloads") or ()
    )
    for version in (node, *overloads):
        if version.get("compiled_code"):
            yield _create(manifest.relation(node), version, manifest.dialect)


def _create(name: str, node: Node, dialect: str | None) -> str:
    arguments = ", ".join(
        f"{given['name']} {given['data_type']}" + " DEFAULT NULL" * (given.get("default_value") is not None)
        for given in node.get("arguments") or ()
    )
    returns = (node.get("returns") or {}).get("data_type") or "text"
    is_table = dialect == "bigquery" and config_of(node).get("type") == "table"
    head = f"CREATE OR REPLACE {'TABLE ' * is_table}FUNCTION {name}({arguments}) RETURNS {returns}"
    language, body = node.get("language") or "sql", node["compiled_code"].strip().rstrip(";")
    if language != "sql":  # its body is of no use, and may hold the quote
        return f"{head} LANGUAGE {language} AS ''"
    if dialect in ("bigquery", "duckdb"):
        return f"{head} AS (\n{body}\n)"
    if dialect in ("databricks", "spark", "trino"):
        return f"{head} RETURN\n{body}\n"
    quote = "$$" if dialect == "snowflake" else "$dbt$"
    return f"{head} LANGUAGE SQL AS {quote}\n{body}\n{quote}"
