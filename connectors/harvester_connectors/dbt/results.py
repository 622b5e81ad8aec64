"""The outcomes of data tests in run_results.json. Their messages may quote data, and are not read."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from harvester.records import TEST_RESULTS
from harvester_connectors.dbt.manifest import Manifest, type_of

# A test that was only compiled has the status `success`, and one that did not run `skipped`.
_OUTCOMES = ("pass", "warn", "fail", "error")


def time_of(text: str) -> datetime:
    at = datetime.fromisoformat(text)
    return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)


def skipped(document: Mapping[str, Any]) -> frozenset[str]:
    """The nodes that dbt passed over, because one before them failed."""
    return frozenset(result["unique_id"] for result in document["results"] if result["status"] == "skipped")


def test_results(document: Mapping[str, Any], manifest: Manifest, written_at: datetime) -> pa.Table:
    rows = []
    for result in document["results"]:
        key, status = result["unique_id"], result["status"]
        if type_of(key) == "test" and status in _OUTCOMES and key in manifest.nodes:
            ends = (step.get("completed_at") for step in result.get("timing") or ())
            ran_at = max(map(time_of, filter(None, ends)), default=written_at)
            for tested, column in manifest.tested(manifest.nodes[key]):
                row = (key, manifest.table(manifest.nodes[tested]), column, status, result.get("failures"))
                rows.append(dict(zip(TEST_RESULTS.names, (*row, ran_at), strict=True)))
    return pa.Table.from_pylist(rows, TEST_RESULTS)
