"""Telling SQL from other text. A line of a SELECT list can look just like a log's header."""

import re

_SQL_NAME = re.compile(r"\.(sql|ddl|psql|pgsql|hql|bqsql)(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)
_NOT_SQL = re.compile(
    r"(\.(md|rst|py|r|sh|js|ts|go|rb|ya?ml|toml|csv|tsv)|(make|docker)file)$", re.IGNORECASE
)
_FIRST_STATEMENT = re.compile(
    r"""(?:[\s;(]|(?:--|\#(?!!)|//|\\)[^\n]*+|/\*.*?\*/)*+(?:
        (?:select|truncate|use|set|declare|call|execute|grant|revoke|refresh|unload|prepare|analyze)[\s*(]
      | (?:create|alter|drop)\s+(?:\w+\s+){0,5}?(?:table|view|schema|database|function|procedure|index
            |extension|role|user|type|sequence|stage|pipe|task|stream|session|warehouse|format)\s
      | with\s+(?:recursive\s+)?\S+\s*(?:as|\()
      | (?:insert|merge|replace)\s+(?:into|overwrite|all|first|\S+\s+(?:\(|select|values|(?:\w+\s+)?using))
      | update\s+\S+(?:\s+\S+){0,2}?\s+set\s | delete\s+(?:from|\S+\s+where)\s
      | copy\s+(?:into\s|\(|\S+\s*(?:from|to|\())
      | begin[\s;] | start\s+transaction | comment\s+on\s | do\s+\$ | (?:export|load)\s+data\s
    )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def named_as_sql(name: str) -> bool:
    return _SQL_NAME.search(name) is not None


def starts_as_sql(name: str, head: str) -> bool:
    """Prose and other languages share first words with SQL, so a name that says so is believed."""
    return _NOT_SQL.search(name) is None and _FIRST_STATEMENT.match(head) is not None
