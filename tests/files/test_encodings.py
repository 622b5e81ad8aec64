"""Encodings that a file does not show, and those that it shows late."""

import pytest

from harvester.errors import HarvesterError
from harvester_connectors.files import decoding
from harvester_connectors.postgres.connector import PostgresConnector
from tests.files.pulling import configured, named, pull, save
from tests.support.cli import cli, sql

RUSSIAN = "create table итог as select цена from заказы"


@pytest.mark.parametrize(("encoding", "text"), [("cp1251", RUSSIAN), ("shift_jis", "select 表 from 注文")])
def test_any_encoding_can_be_named(tmp_path, encoding, text):
    log = save(tmp_path / "log", f"start_time,sql\n2026-03-02,{text}\n".encode(encoding))
    pulled = configured(log, encoding=encoding)
    assert (pulled.texts, pulled.notices) == ([text], [])


def test_another_code_page_is_refused_or_named(tmp_path):
    log = save(tmp_path / "log", f"sql\n{RUSSIAN}\n".encode("cp1251"))
    assert "--encoding" in named(log).notices[0].remedy
    with pytest.raises(HarvesterError, match=r"not in the encoding cp1252.*--encoding"):
        named(save(log, "sql\nselect 表 from 注文\n".encode("cp932")))


@pytest.mark.parametrize("encodings", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
@pytest.mark.parametrize("between", [0, 200_000])
def test_encodings_mixed_in_one_file_are_refused(tmp_path, encodings, between):
    first, second = ("select größe\n".encode(encoding) for encoding in encodings)
    with pytest.raises(HarvesterError, match=r"not all of it is.*--encoding"):
        named(save(tmp_path / "log", b"sql\n" + first + b"select 1\n" * between + second))


def test_a_server_may_mix_encodings(tmp_path):
    line = "2026-03-02 08:00:00 UTC [71] LOG:  statement: select größe\n"
    log = save(tmp_path / "log", line.encode() + line.encode("cp1252"))
    pulled = named(log)
    assert (pulled.texts, "--encoding" in pulled.notices[0].remedy) == (["select größe"] * 2, True)
    source = PostgresConnector(
        {"paths": save(log, line.replace("größe", "цена").encode("cp1251")), "encoding": "cp1251"}
    )
    assert pull(source).texts == ["select цена"]


@pytest.mark.parametrize("marked", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_outranks_the_setting(tmp_path, marked):
    log = save(tmp_path / "log", f"sql\n{RUSSIAN}\n".encode(marked))
    assert configured(log, encoding="cp1251").texts == [RUSSIAN]


def test_a_file_that_is_not_in_the_named_encoding_is_refused(tmp_path):
    with pytest.raises(HarvesterError, match="log is not in the encoding utf-8"):
        configured(save(tmp_path / "log", f"sql\n{RUSSIAN}\n".encode("cp1251")), encoding="utf-8")


def test_windows_1252_may_first_show_far_down(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "CHUNK_BYTES", 100_000)
    pulled = named(save(tmp_path / "log", ("sql\n" + "select 1\n" * 200_000 + "select é\n").encode("cp1252")))
    assert pulled.texts[-1] == "select é"
    assert sum("--encoding" in notice.remedy for notice in pulled.notices) == 1


@pytest.mark.parametrize("encoding", [None, "utf-8"])
def test_a_log_that_is_cut_inside_a_character_keeps_its_encoding(tmp_path, encoding):
    log = save(
        tmp_path / "log", 'start_time,sql\n2026-03-02,"select größe"\n2026-03-02,"select ö'.encode()[:-1]
    )
    pulled = configured(log, encoding=encoding)
    assert (pulled.texts, pulled.notices) == (["select größe", None], [])


def test_the_flag(tmp_path):
    script, lake = save(tmp_path / "a.sql", RUSSIAN.encode("cp1251")), tmp_path / "lake"
    given = (script, "--dialect", "postgres", "--encoding", "cp1251", "--lake", lake)
    assert "итог" in cli("explain", *given).stdout
    cli("harvest", *given, "--workers", 1)
    assert sql(lake, "SELECT source_column FROM column_edges") == [("цена",)]
