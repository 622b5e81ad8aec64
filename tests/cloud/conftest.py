import time
from types import SimpleNamespace

import pytest

from tests.support.bigquery import running_bigquery
from tests.support.snowflake import running_snowflake
from tests.support.warehouses import Project


@pytest.fixture(scope="session")
def snowflake_server():
    with running_snowflake() as server:
        yield server


@pytest.fixture
def snowflake(snowflake_server):
    snowflake_server.reset()
    return snowflake_server


@pytest.fixture
def bigquery(monkeypatch):
    slept = []  # between the client's retries, its clock jumps ahead
    clock = SimpleNamespace(sleep=slept.append, monotonic=lambda: time.monotonic() + sum(slept))
    for module in ("retry_base", "retry_unary"):
        monkeypatch.setattr(f"google.api_core.retry.{module}.time", clock)
    with running_bigquery() as server:
        yield server


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
