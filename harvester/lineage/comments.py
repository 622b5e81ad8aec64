"""The descriptions in a catalog file's DDL. A log's never come here, since they are masked."""

import re
from collections.abc import Iterable, Iterator

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

import harvester.lineage.parsing.tokens  # noqa: F401  it silences sqlglot, whose warnings quote the SQL
from harvester.dialects import rules

_DESCRIBES = re.compile(r"\bcomment\s*(on\b|[='\"])|\bdescription\s*=", re.IGNORECASE)

Described = tuple[tuple[str, ...], str | None]  # a table's name as it is written, and a column, in lower case


def comments_in(statements: Iterable[str], dialect: str) -> Iterator[tuple[Described, str]]:
    for text in filter(_DESCRIBES.search, statements):
        try:
            tree = sqlglot.parse_one(text, read=rules(dialect).grammar or dialect)
        except (SqlglotError, RecursionError):
            continue
        if isinstance(tree, exp.Comment) and isinstance(tree.this, exp.Table | exp.Column):
            name = _parts(tree.this)
            if (kind := tree.text("kind").upper()) in ("TABLE", "VIEW", "COLUMN"):
                yield (name[:-1], name[-1]) if kind == "COLUMN" else (name, None), tree.text("expression")
        elif isinstance(tree, exp.Create) and (table := tree.this.find(exp.Table)):
            for node in tree.find_all(exp.CommentColumnConstraint, exp.SchemaCommentProperty, exp.Property):
                column, value = node.find_ancestor(exp.ColumnDef), node.args.get("value")
                if column and column.find_ancestor(exp.ColumnDef):
                    continue  # a struct's field
                if type(node) is exp.Property and node.name.lower() == "description" and value:
                    yield (_parts(table), column.name.lower() if column else None), value.name
                elif isinstance(node, exp.CommentColumnConstraint | exp.SchemaCommentProperty):
                    yield (_parts(table), column.name.lower() if column else None), node.name


def _parts(name: exp.Table | exp.Column) -> tuple[str, ...]:
    return tuple(part.name.lower() for part in name.parts)
