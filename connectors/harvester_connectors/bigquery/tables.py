"""A BigQuery table's name, in the forms that its APIs and logs give it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from harvester.names import ANONYMOUS
from harvester.records import table_name

# These are for both Python and DuckDB.
DECORATOR = r"[$@].*"
# Each is a `dataset.table`.
HIDDEN = rf"{ANONYMOUS}|_SESSION\..*"
RESULT = r"_[0-9a-f]+\.anon\w*"  # a query's cached result
FRAME = r"_[0-9a-f]{40}\.bqdf.*"  # a step of BigQuery DataFrames, which goes by its full name

A_MOMENT = timedelta(seconds=1)  # a table counts as made this much earlier, so before its job ends
EXPIRES_SOON = "expiration_timestamp = TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL 1 DAY)"

_RESOURCE = re.compile(r"projects/([^/]+)/datasets/([^/]+)/tables/([^/]+)")


@dataclass(frozen=True, slots=True)
class Table:
    project: str | None
    dataset: str
    table: str
    is_partition: bool = False

    @classmethod
    def read(cls, value: Any) -> "Table | None":
        """From `projects/p/datasets/d/tables/t`, or from `{projectId, datasetId, tableId}`."""
        if isinstance(value, Mapping):
            project, dataset, table = (value.get(key) for key in ("projectId", "datasetId", "tableId"))
        elif isinstance(value, str) and (found := _RESOURCE.fullmatch(value)):
            project, dataset, table = found.groups()
        else:
            return None
        if not dataset or not table:
            return None
        return cls(project, dataset, re.sub(DECORATOR, "", table), "$" in table)

    @property
    def name(self) -> str:
        return table_name(self.project, self.dataset, self.table)

    @property
    def is_hidden(self) -> bool:
        return re.fullmatch(HIDDEN, f"{self.dataset}.{self.table}") is not None

    @property
    def is_temporary(self) -> bool:
        return self.is_hidden and not re.fullmatch(f"{RESULT}|{FRAME}", f"{self.dataset}.{self.table}")

    @property
    def sql(self) -> str:
        parts = ("_SESSION", self.table) if self.is_temporary else (self.project, self.dataset, self.table)
        return ".".join(quoted(part, "`") for part in parts if part)

    def made_to_expire(self, created: datetime | None, expires: datetime | None) -> str | None:
        """The statement that makes it a scratch table, if it is one. A job's text need not show an expiry."""
        is_brief = created and expires and expires - created <= timedelta(days=1)
        return f"CREATE OR REPLACE TABLE {self.sql} OPTIONS({EXPIRES_SOON})" if is_brief else None


def quoted(text: str, mark: str) -> str:
    """Names in backticks and strings share their escapes."""
    return mark + text.replace("\\", "\\\\").replace(mark, f"\\{mark}").replace("\n", "\\n") + mark
