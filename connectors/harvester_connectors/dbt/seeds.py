"""A seed's columns, which no manifest has. They are the header of its file."""

import csv
from pathlib import Path

from harvester.names import join
from harvester_connectors.dbt.manifest import Manifest, Node, config_of, sql_name


def header_of(seed: Node) -> list[str]:
    """Empty if the file is not where dbt found it."""
    path = Path(seed.get("root_path") or "", seed.get("original_file_path") or "")
    if path.suffix.lower() != ".csv" or not path.is_file():
        return []
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        line = file.readline(csv.field_size_limit())
    delimiter = (config_of(seed).get("delimiter") or ",")[0]
    return [name.strip() for name in next(csv.reader([line], delimiter=delimiter)) if name.strip()]


def create_statement(manifest: Manifest, seed: Node, columns: list[str]) -> str:
    is_folded = manifest.dialect == "snowflake" and not config_of(seed).get("quote_columns")
    names = (sql_name(join([name.upper() if is_folded else name]), manifest.dialect) for name in columns)
    selected = ", ".join(f"NULL AS {name}" for name in names)
    return f"CREATE OR REPLACE TABLE {manifest.relation(seed)} AS SELECT {selected}"
