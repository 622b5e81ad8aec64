"""Rows of FUNCTIONS, PROCEDURES and TASKS, each as the CREATE statement that would make it."""

import re
from typing import Any

from harvester.names import quoted
from harvester_connectors.polling.rows import Listing, from_milliseconds

ROUTINE_VIEWS = ("FUNCTIONS", "PROCEDURES", "TASKS")

# In `(A NUMBER(38,0), "b c" VARCHAR DEFAULT 'x')`, the first word after each name.
_TYPE = re.compile(r"""(?:^\(|,)\s*(?:"(?:[^"]|"")*"|[^\s,]+)\s+(?:(?:IN|OUT|INPUT|OUTPUT)\s+)?(\w+)""")
_WITHOUT_TYPES = re.compile(r"'(?:[^']|'')*'|(?<=\w)\([^()]*\)")


def routine(view: str, row: dict[str, Any]) -> Listing:
    database, schema, name = row["database_name"], row["schema_name"], row["name"]
    head, body = f"CREATE OR REPLACE {view[:-1]} {quoted(database, schema, name)}", row["definition"]
    if view == "TASKS":
        # A task often has the name of the procedure that it calls.
        types, definition = "TASK", body and f"{head} AS\n{body}"
    else:
        signature = row["argument_signature"] or "()"
        types = ", ".join(_TYPE.findall(_WITHOUT_TYPES.sub("", signature)))
        head += (
            f"{signature} RETURNS {row['data_type'] or 'VARIANT'} LANGUAGE {row['language_name'] or 'SQL'}"
        )
        definition = f"{head} AS {_as_string(body)}" if body else head
    return Listing(
        database,
        schema,
        f"{name}({types})",
        "routine",
        owner=row["owner_name"],
        definition=definition,
        defined_at=from_milliseconds(row["created_at"]),
    )


def _as_string(body: str) -> str:
    if "$$" not in body + "$":
        return f"$${body}$$"
    return "'{}'".format(body.replace("\\", "\\\\").replace("'", "''"))
