import json
import re

import pytest

from harvester.errors import HarvesterError
from harvester.lake.tables import FORMAT
from tests.support.cli import cli, sql
from tests.support.stored import commit_rows

QUERY = "SELECT table_name FROM gaps ORDER BY 1"


@pytest.fixture
def lake(tmp_path):
    for name in "abc":
        commit_rows(tmp_path, doubts=[{"table_name": name}])
    return tmp_path


def remove(path):
    path.unlink()


def truncate(path):
    path.write_bytes(path.read_bytes()[:50])


def overwrite(path):
    path.write_bytes(b"?" * path.stat().st_size)


def follow_the_way_back(lake, advice):
    for name in re.findall(r"snapshots/\d+\.json|receipts/\d+", advice.partition("delete")[2]):
        (lake / name).unlink()


@pytest.mark.parametrize("harm", [remove, truncate, overwrite])
@pytest.mark.parametrize("pattern", ["snapshots/3.json", "data/3-doubts*"])
def test_damage_to_the_newest_snapshot_is_named_with_a_way_back(lake, pattern, harm):
    [path] = lake.glob(pattern)
    harm(path)
    result = cli("sql", QUERY, "--lake", lake, expect=2)
    assert (path.name in result.stderr, result.stdout) == (True, "")
    advice = cli("doctor", "--lake", lake, expect=2).stdout
    assert path.name in advice
    follow_the_way_back(lake, advice)
    cli("doctor", "--lake", lake)
    assert sql(lake, QUERY) == [("a",), ("b",)]
    assert commit_rows(lake).snapshot_id == 3


def test_a_hole_in_the_numbering_is_named_and_spares_the_newest_answer(lake):
    remove(lake / "snapshots/2.json")
    for command in (["snapshots"], ["sql", QUERY, "--snapshot", 2], ["compact"]):
        assert "snapshots/2.json is missing" in cli(*command, "--lake", lake, expect=2).stderr
    assert len(sql(lake, QUERY)) == 3
    follow_the_way_back(lake, cli("doctor", "--lake", lake, expect=2).stdout)
    cli("doctor", "--lake", lake)


def test_nothing_is_committed_on_top_of_damage(lake):
    [path] = lake.glob("data/1-doubts*")
    remove(path)
    with pytest.raises(HarvesterError, match=path.name):
        commit_rows(lake)
    assert "no snapshot is whole" in cli("doctor", "--lake", lake, expect=2).stdout


def test_compact_writes_a_lost_lake_sql_again(lake):
    remove(lake / "lake.sql")
    assert "lake.sql is missing" in cli("doctor", "--lake", lake, expect=2).stdout
    cli("compact", "--lake", lake)
    cli("doctor", "--lake", lake)


def test_a_newer_format_is_refused(lake):
    (lake / "snapshots/4.json").write_text(json.dumps({"format_version": FORMAT + 1}))
    for command in (["sql", QUERY], ["doctor"], ["compact"]):
        assert "newer lake format" in cli(*command, "--lake", lake, expect=2).stderr
    assert len(sql(lake, QUERY, "--snapshot", 3)) == 3


def test_a_manifest_cannot_name_a_file_outside_the_lake(lake):
    manifest = lake / "snapshots/3.json"
    manifest.write_text(manifest.read_text().replace('"data/', '"../data/'))
    assert "3.json is truncated or damaged" in cli("sql", QUERY, "--lake", lake, expect=2).stderr
