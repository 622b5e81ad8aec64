"""A bucket that fails, stalls or answers late, met through the real client."""

import pytest

from harvester.errors import HarvesterError
from harvester.lake.store import open_store
from harvester.lake.transaction import CommitConflict
from tests.lake.stand_in import stand_in
from tests.support.cli import cli, sql
from tests.support.stored import commit_rows

QUERY = "SELECT table_name FROM gaps ORDER BY 1"
COMMIT = "lake/snapshots/2.json"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr("harvester.lake.bucket._STALL_SECONDS", 1)
    with stand_in() as server:
        for name, value in {**server.environment, "XDG_CACHE_HOME": str(tmp_path)}.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(params=["s3", "gs"])
def lake(request, server):
    commit_rows(f"{request.param}://lakes/lake", doubts=[{"table_name": "a"}])
    return f"{request.param}://lakes/lake"


def script(server, methods, prefix, steps):
    """Answer such requests by these steps, and later ones as usual. Gives the list of those answered so.

    A step is a status or `stall`. With `land`, the first of these requests takes effect before it.
    """
    steps, seen = list(steps), []

    def interfere(request):
        if not (steps and request.command in methods and request.key.startswith(prefix)):
            return False
        seen.append(request)
        *lands, answer = steps.pop(0).split()
        if lands:
            seen[0].apply()
        if answer == "stall":
            server.closing.wait()
        else:
            request.answer(int(answer))
        return True

    server.interfere = interfere
    return seen


def commit_b(lake):
    return commit_rows(lake, doubts=[{"table_name": "b"}])


def assert_whole(lake, *names):
    cli("doctor", "--lake", lake)
    assert sql(lake, QUERY) == [(name,) for name in names]


@pytest.mark.parametrize(
    "steps",
    ["500, 409, land 412", "500, 409, 409, land 409", "land 500", "409", "412", "stall", "land stall"],
)
def test_a_commit_with_an_unclear_answer_is_made_once(server, lake, steps):
    seen = script(server, ["PUT"], COMMIT, steps.split(", "))
    assert commit_b(lake).snapshot_id == 2
    assert len(seen) == len(steps.split(", "))
    assert_whole(lake, "a", "b")


def test_files_go_only_once_the_manifest_is_seen_to_be_anothers(server, lake):
    before = set(server.objects)

    def interfere(request):
        if (request.command, request.key) != ("PUT", COMMIT):
            return False
        server.objects[COMMIT] = b"another's"
        request.answer(409)
        return True

    server.interfere = interfere
    with pytest.raises(CommitConflict):
        commit_b(lake)
    assert set(server.objects) == before | {COMMIT}


@pytest.mark.parametrize("steps", [["500", *["409"] * 9], ["500", "403"]], ids=["conflicts", "denied"])
def test_a_commit_whose_outcome_stays_unknown_says_so_and_may_land_later(server, lake, steps):
    seen = script(server, ["PUT"], COMMIT, steps)
    with pytest.raises(HarvesterError, match="not known whether snapshot 2 was committed"):
        commit_b(lake)
    cli("compact", "--lake", lake)
    seen[0].apply()
    assert_whole(lake, "a", "b")


@pytest.mark.parametrize(
    ("methods", "prefix"),
    [(["PUT"], "lake/data/"), (["PUT"], "lake/receipts/"), (["HEAD"], ""), (["GET"], "")],
)
def test_a_stalled_request_is_sent_again(server, lake, methods, prefix):
    seen = script(server, methods, prefix, ["stall"])
    commit_b(lake)
    assert seen
    assert "lake/receipts/2" in server.objects
    assert_whole(lake, "a", "b")


def test_a_stalled_delete_is_sent_again(server, lake):
    seen = script(server, ["POST", "DELETE"], "", ["stall"])
    open_store(lake).delete(["lake.sql"])
    assert seen
    assert "lake/lake.sql" not in server.objects


def test_a_large_file_may_take_longer_than_a_stall(server, lake):
    server.interfere = lambda request: server.closing.wait(1.5)
    open_store(lake).write("large", bytes(2 << 20))
    assert len(server.objects["lake/large"]) == 2 << 20


def test_a_compaction_that_cannot_read_an_old_manifest_deletes_nothing(server, lake):
    commit_b(lake)
    before = set(server.objects)
    script(server, ["GET"], "lake/snapshots/1.json", ["403"])
    cli("compact", "--lake", lake, expect=2)
    assert before <= set(server.objects)


def test_a_store_that_hides_the_winner_is_not_tried_for_ever(server, lake):
    commit_b(lake)

    def interfere(request):
        if request.key != "lake/snapshots/3.json":
            return False
        request.answer(*((412,) if request.command == "PUT" else (200, b"another's")))
        return True

    server.interfere = interfere
    assert "committed snapshot 3 first" in cli("compact", "--lake", lake, expect=2).stderr
