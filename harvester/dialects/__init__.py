"""Each dialect's quirks, found by its name."""

from dataclasses import replace
from difflib import get_close_matches
from functools import cache

from harvester.dialects.base import Rules
from harvester.dialects.bigquery import BIGQUERY
from harvester.dialects.lexicon import GENERIC_LEXICON
from harvester.dialects.others import ATHENA, LEXICON_ONLY, MYSQL, ORACLE, PRESTO, TERADATA, TRINO, TSQL
from harvester.dialects.postgres import DUCKDB, POSTGRES, REDSHIFT
from harvester.dialects.snowflake import SNOWFLAKE
from harvester.dialects.spark import DATABRICKS, HIVE, SPARK
from harvester.errors import HarvesterError

__all__ = ["Rules", "canonical_dialect", "rules"]

_SUPPORTED = (
    *(SNOWFLAKE, BIGQUERY, POSTGRES, REDSHIFT, DATABRICKS, SPARK, HIVE),
    *(TRINO, PRESTO, ATHENA, DUCKDB, MYSQL, TSQL, ORACLE),
)
_GENERIC = Rules(
    "", lexicon=replace(GENERIC_LEXICON, is_guess=True), also_quotes_names="`", casts_keep_names=True
)
_RULES = {found.name: found for found in (_GENERIC, *_SUPPORTED, TERADATA, *LEXICON_ONLY)}
_ALIASES = {
    "ansi": "",
    "generic": "",
    "googlesql": "bigquery",
    "mariadb": "mysql",
    "mssql": "tsql",
    "pg": "postgres",
    "postgresql": "postgres",
    "sparksql": "spark",
    "sqlserver": "tsql",
    "synapse": "tsql",
}


@cache
def canonical_dialect(name: str) -> str:
    plain = "".join(filter(str.isalnum, name.lower()))
    plain = _ALIASES.get(plain, plain)
    if plain in _RULES:
        return plain
    from sqlglot.dialects import DIALECT_MODULE_NAMES  # slow to import, and the usual names do without

    if plain in DIALECT_MODULE_NAMES:
        return plain
    nearest = get_close_matches(plain, sorted({*_RULES, *DIALECT_MODULE_NAMES}))
    if nearest:
        remedy = f"Did you mean {' or '.join(nearest)}?"
    else:
        remedy = f"Use one of {', '.join(found.name for found in _SUPPORTED)}, or generic."
    raise HarvesterError(f"There is no SQL dialect named {name!r}.", remedy)


@cache
def rules(dialect: str) -> Rules:
    name = canonical_dialect(dialect)
    return _RULES.get(name) or Rules(name)
