import pytest

from harvester.config import load_config
from harvester.errors import HarvesterError
from harvester.records import Label

TEXT = """\
lake: ./lake  # café
sources:
  app:
    type: postgres
    dsn: host=db password=${SECRET} options=$${KEPT}
    paths: [logs/*.json, /var/log/x]
origins: dw.raw.*
loaders: [FIVETRAN_USER]
owners: {"dw.marts.*": finance}
tags: {pii: ["*.email"]}
analysis:
  workers: ${WORKERS}
retention:
  # reads_days: 400
"""


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2: [x]")
    monkeypatch.setenv("WORKERS", "3")

    def save(text, encoding="utf-8"):
        (tmp_path / "harvester.yaml").write_bytes(text.encode(encoding))
        return tmp_path / "harvester.yaml"

    return save


def test_variables_are_filled_in_and_paths_start_from_the_file(saved, tmp_path):
    config = load_config(saved(TEXT))
    assert (config.lake, config.folder, config.analysis.workers) == (str(tmp_path / "lake"), tmp_path, 3)
    assert config.sources["app"]["dsn"] == "host=db password=hunter2: [x] options=${KEPT}"
    assert config.sources["app"]["paths"] == [str(tmp_path / "logs/*.json"), "/var/log/x"]
    assert config.labels() == [
        Label("origin", "dw.raw.*"),
        Label("loader", "FIVETRAN_USER"),
        Label("owner", "dw.marts.*", "finance"),
        Label("tag", "*.email", "pii"),
    ]
    assert "hunter2" not in repr(config)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(saved, encoding):
    clean = load_config(saved(TEXT))
    assert load_config(saved(TEXT.replace("\n", "\r\n"), encoding)) == clean


@pytest.mark.parametrize(
    ("owner", "encoding"),
    [("€5 “x”", "cp1252"), ("✅🚀", "utf-8"), ("数据组", "utf-16-le"), ("é", "utf-8-sig")],
)
def test_a_short_file_is_not_taken_for_another_encoding(saved, owner, encoding):
    assert load_config(saved(f"owners: {{a: {owner}}}", encoding)).owners == {"a": owner}


def test_the_file_in_the_working_folder_is_the_default(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (load_config().lake, load_config().file) == ("lake", None)
    saved("lake: s3://bucket/lineage")
    assert load_config().lake == "s3://bucket/lineage"


def test_an_unset_variable_stops_only_the_commands_that_need_it(saved, monkeypatch):
    path = saved(TEXT)
    monkeypatch.delenv("SECRET")
    with pytest.raises(HarvesterError, match="SECRET, which is not set"):
        load_config(path)
    assert load_config(path, needs=()).origins == ["dw.raw.*"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lake: x\norigin: [hunter2]", "line 2: unknown key `origin`. Did you mean `origins`?"),
        ("analysis:\n  worker: hunter2", "line 2: unknown key `analysis.worker`. Did you mean `workers`?"),
        ("analysis:\n  workers: hunter2", "line 2: `analysis.workers`: should be a valid integer"),
        ("sources:\n  prod:\n    password: hunter2", "line 2: `sources.prod`: needs a `type`"),
        ("sources:\n  a:\n    type: b\n    shards: hunter2", "line 4: `sources.a.shards`: should be a valid"),
        ("sources: {a: {type: b, schema: [hunter2]}}", "`sources.a.schema`: should be a valid string"),
        ("sources: [hunter2]", "`sources`: should hold `key: value` lines"),
        ("memory_limit: hunter2", "should be a size"),
        ("retention: {snapshots_days: 0}", "greater than or equal to 1"),
        ("lake: a\nlake: hunter2", "line 2: the key `lake` is already on line 1"),
        ("lake: 'hunter2", "not valid YAML"),
        ("tags:\n  pii: [*.hunter2]", "quotes round a value that starts with *"),
        ("lake: *hunter2", "an alias has no anchor"),
        ("lake: !!python/name:os.hunter2", "tags are not supported"),
        ("lake: a\n---\nlake: hunter2", "a second document"),
        ("hunter2", "should hold `key: value` lines"),
        ("lake: hunter2\x07", "characters that YAML forbids"),
    ],
)
def test_a_mistake_is_placed_and_no_value_is_shown(saved, text, message):
    with pytest.raises(HarvesterError) as caught:
        load_config(saved(text))
    assert message in str(caught.value)
    assert "hunter2" not in str(caught.value)
    assert caught.value.__cause__ is None


def test_a_file_that_was_named_must_be_there(tmp_path):
    with pytest.raises(HarvesterError, match="No such file"):
        load_config(tmp_path / "absent.yaml")
