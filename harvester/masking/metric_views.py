"""A Databricks metric view is defined in YAML. We restate it as a query, which is masked like any other."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

_IS_QUERY = re.compile(r"[\s(]*(?:select|with)\s", re.IGNORECASE)
_MOST_JOINS = 200  # YAML's aliases can repeat a list without bound


def metric_view_query(body: str) -> str | None:
    """None if it cannot be read. Only names and expressions are taken: no comment, synonym or format."""
    if _IS_QUERY.match(body):
        return body
    import yaml

    try:
        return _query(yaml.load(body, yaml.BaseLoader))  # to which `on` is a word, and not True
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, ValueError, RecursionError):
        return None


def _query(view: dict[str, Any]) -> str:
    joins = list(islice(_joins(view, "source"), _MOST_JOINS + 1))
    if len(joins) > _MOST_JOINS:
        raise ValueError
    columns = (column for key in ("dimensions", "fields", "measures") for column in view.get(key) or ())
    # Any expression may end in a comment, so each ends its line.
    lines = ["SELECT " + ", ".join(f"{c['expr'].strip()}\nAS {_quoted(c['name'])}" for c in columns)]
    lines.append(f"FROM {_table(view)} AS source")
    for _, join in joins:
        test = f"ON {join['on'].strip()}" if "on" in join else f"USING ({', '.join(join['using'])})"
        lines.append(f"LEFT JOIN {_table(join)} AS {_quoted(join['name'])} {test}")
    if view.get("filter"):
        lines.append(f"WHERE {view['filter'].strip()}")
    query = "\n".join(lines)
    for outer, join in reversed(joins):  # `customer.nation.name` is `nation.name`
        path = rf"\b{re.escape(outer)}\.(?={re.escape(join['name'])}\.)"
        query = re.sub(path, "", query, flags=re.IGNORECASE)
    return query


def _joins(holder: dict[str, Any], name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each join at any depth, after the name of the one that holds it."""
    for join in holder.get("joins") or ():
        yield name, join
        yield from _joins(join, join["name"])


def _table(holder: dict[str, Any]) -> str:
    source: str = holder["source"].strip()
    return f"({source}\n)" if _IS_QUERY.match(source) else source


def _quoted(name: str) -> str:
    return "`" + name.strip("`").replace("`", "``") + "`"
