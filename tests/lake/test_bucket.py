import shutil

import pytest

from harvester.errors import HarvesterError
from harvester.lake.bucket import gcs_login, s3_login
from harvester.lake.store import open_store
from harvester.lake.transaction import CommitConflict, Transaction
from tests.lake.stand_in import stand_in
from tests.support.cli import cli, sql
from tests.support.seaweed import s3_server
from tests.support.stored import commit_rows
from tests.trials.reliability import crowd, race

QUERY = "SELECT table_name FROM gaps ORDER BY 1"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as environment:
        yield environment


@pytest.fixture(scope="module")
def gs():
    with stand_in() as server:
        yield server.environment


@pytest.fixture(params=["s3", "gs"])
def lake(request, tmp_path, monkeypatch):
    for name, value in {
        **request.getfixturevalue(request.param),
        "XDG_CACHE_HOME": tmp_path / "cache",
    }.items():
        monkeypatch.setenv(name, str(value))
    return f"{request.param}://lakes/team/{tmp_path.name}"


def test_commands_work_with_a_cold_cache_and_a_warm_one(lake, tmp_path):
    for name in "ab":
        commit_rows(lake, doubts=[{"table_name": name}])
    assert sql(lake, QUERY) == [("a",), ("b",)]
    shutil.rmtree(tmp_path / "cache")
    assert "Snapshot 3" in cli("compact", "--lake", lake).stdout
    assert sql(lake, QUERY, "--snapshot", 1) == [("a",)]
    cli("doctor", "--lake", lake)


def test_the_loser_of_a_race_takes_its_files_back(lake):
    store = open_store(lake)
    assert store.create("once", b"first")
    assert not store.create("once", b"second")
    with Transaction(store) as loser:
        manifest = commit_rows(lake)
        with pytest.raises(CommitConflict):
            loser.commit({}, {})
    assert {f"data/{name}" for name in store.names("data")} == {file.path for file in manifest.files}


def test_a_damaged_copy_in_the_cache_is_fetched_again(lake, tmp_path):
    commit_rows(lake, doubts=[{"table_name": "K7Q"}])
    [copy] = (tmp_path / "cache").rglob("*-doubts_*")
    copy.write_bytes(copy.read_bytes().replace(b"K7Q", b"K6Q"))
    assert sql(lake, QUERY) == [("K7Q",)]


def test_a_changed_byte_in_the_bucket_is_named(lake, tmp_path):
    path = commit_rows(lake, doubts=[{"table_name": "K7Q"}]).files[0].path
    store = open_store(lake)
    store.write(path, store.read(path).replace(b"K7Q", b"K6Q"))
    shutil.rmtree(tmp_path / "cache")
    for _ in ("cold cache", "warm cache"):
        assert f"{lake}/{path} is damaged" in cli("sql", QUERY, "--lake", lake, expect=2).stderr


def test_doctor_looks_past_the_cache(lake):
    path = commit_rows(lake).files[0].path
    open_store(lake).delete([path])
    assert f"{path} is missing" in cli("doctor", "--lake", lake, expect=2).stdout


@pytest.mark.parametrize("lake", ["s3"], indirect=True)
def test_a_wrong_key_is_not_an_empty_lake(lake, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    message = cli("snapshots", "--lake", lake, expect=2).stderr
    assert "SignatureDoesNotMatch" in message
    assert "hunter2" not in message


def test_no_login_is_refused_before_any_client_is_made(tmp_path):
    for login in (s3_login, gcs_login):
        with pytest.raises(HarvesterError, match="no credentials"):
            login({"HOME": str(tmp_path), "AWS_ROLE_ARN": "half of a login"})


def test_an_address_with_a_password_is_refused_unrepeated():
    assert "hunter2" not in cli("snapshots", "--lake", "s3://me:hunter2@127.0.0.1/x", expect=2).stderr


@pytest.mark.parametrize("lake", ["s3"], indirect=True)
def test_two_harvests_race(lake, tmp_path):
    assert race(tmp_path, lake) > 0


@pytest.mark.parametrize("lake", ["s3"], indirect=True)
def test_seven_harvests_into_a_new_lake_all_commit(lake, tmp_path):
    assert crowd(tmp_path, lake, 7) == 7
