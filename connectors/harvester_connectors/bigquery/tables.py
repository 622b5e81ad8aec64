"""A BigQuery table's name, in the forms that its APIs and logs give it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harvester.records import table_name

# These are for both Python and DuckDB.
DECORATOR = r"[$@].*"
# Where BigQuery keeps cached results and temporary tables, as `dataset.table`. Users can make `_name` too.
HIDDEN = r"(__?script[0-9a-f]+|_[0-9a-f]{40}|_SESSION)\..*|_[0-9a-f]+\.anon.*"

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
    def sql(self) -> str:
        parts = ("_SESSION", self.table) if self.is_hidden else (self.project, self.dataset, self.table)
        return ".".join(quoted(part, "`") for part in parts if part)


def quoted(text: str, mark: str) -> str:
    """Names in backticks and strings share their escapes."""
    return mark + text.replace("\\", "\\\\").replace(mark, f"\\{mark}").replace("\n", "\\n") + mark
