"""A log in which each table is made from the one before, so that a walk has as many levels as tables."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

_START = datetime(2026, 11, 1, tzinfo=UTC)


def write(log: Path, tables: int, days: int = 2) -> Path:
    with log.open("w") as file:
        for day in range(days):
            for number in range(1, tables + 1):
                text = f"create or replace table dw.s.t{number} as select id, amount from dw.s.t{number - 1}"
                at = _START + timedelta(days=day, seconds=10 * number)
                row = {"query_id": f"{day}-{number}", "query": text, "timestamp": at.isoformat()}
                file.write(json.dumps(row) + "\n")
    return log


def questions(tables: int) -> list[tuple[str, str]]:
    """Each command, and the end of the chain that it starts from."""
    first, last = "dw.s.t0.amount", f"dw.s.t{tables}.amount"
    return [("upstream", last), ("why", last), ("impact", first), ("audit", first)]
