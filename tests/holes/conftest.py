import pytest


@pytest.fixture(autouse=True)
def with_given_source(tmp_path, monkeypatch):
    info = tmp_path / "packages" / "given-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: given\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[harvester.connectors]\ngiven = tests.holes.source:Given\n")
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.chdir(tmp_path)
