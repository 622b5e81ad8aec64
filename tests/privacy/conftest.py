import pytest


@pytest.fixture(autouse=True)
def no_key_is_given(monkeypatch):
    monkeypatch.delenv("HARVESTER_KEY")
