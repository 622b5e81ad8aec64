from datetime import UTC, datetime

import pytest

from harvester.errors import HarvesterError
from harvester.times import parse_time
from harvester_connectors.files import decoding
from tests.files.forms import as_csv, as_parquet
from tests.files.pulling import configured, named, save
from tests.support.cli import cli, sql

WHOLE = datetime(2026, 3, 14, 20, 5, 9, tzinfo=UTC)
FINE = WHOLE.replace(microsecond=125000)
SPELLINGS = {
    "2026-03-14T20:05:09.125Z": FINE,
    "2026-03-14 20:05:09.125": FINE,
    "2026-03-14 12:05:09.125 -0800": FINE,
    "2026-03-14 20:05:09.125000 UTC": FINE,
    "2026-03-14 20:05:09.125 Z": FINE,
    "2026-03-14T20:05:09.125000999+00:00": FINE,
    "2026-03-14 21:05:09,125+01": FINE,
    "2026-03-15 01:35:09 +05:30": WHOLE,
    "2026-03-14 21:05:09 CET": WHOLE,
    "2026-03-14 13:05:09 PDT": WHOLE,
    "2026-03-14 16:05:09 America/New_York": WHOLE,
    "2026-03-14T21:05:09+01:00[Europe/Paris]": WHOLE,
    "2026-03-14 21:05:09 +0100 CET": WHOLE,
    "2026-03-14 15:05:09 UTC-5": WHOLE,
    "2026/03/14 20:05:09": WHOLE,
    "2026-3-14 20:05": WHOLE.replace(second=0),
    "2026-03-14": datetime(2026, 3, 14, tzinfo=UTC),
    "20260314": datetime(2026, 3, 14, tzinfo=UTC),
    "2026-03-14 UTC": datetime(2026, 3, 14, tzinfo=UTC),
    "20260314200509": WHOLE,
    "20260314T200509Z": WHOLE,
    "14/03/2026 20:05:09": WHOLE,
    "14.03.2026 20:05:09": WHOLE,
    "3/14/2026 8:05:09 PM": WHOLE,
    "3/14/26, 8:05:09\u202fpm": WHOLE,
    "3/14/2026 12:05:09 AM": WHOLE.replace(hour=0),
    "3/14/2026 12:05:09 p.m.": WHOLE.replace(hour=12),
    "Mar 14, 2026, 8:05:09 PM": WHOLE,
    "March 14th, 2026 at 8:05:09 PM UTC": WHOLE,
    "14 March 2026 20:05:09": WHOLE,
    "14-MAR-26 08.05.09.125000 PM": FINE,
    "Sat, 14 Mar 2026 12:05:09 -0800": WHOLE,
    "Sat Mar 14 20:05:09 UTC 2026": WHOLE,
    "Sat Mar 14 2026 21:05:09 GMT+0100 (Central European Time)": WHOLE,
    "1773518709": WHOLE,
    "1773518709.125": FINE,
    "1.773518709125E9": FINE,
    "1773518709125": FINE,
    "1773518709125000": FINE,
    "1773518709125000000": FINE,
    "46095.8369097222": WHOLE,
    "46095,8369097222": WHOLE,
}


def _log(tmp_path, *times):
    return save(tmp_path / "log.csv", as_csv([{"sql": "select 1", "time": time} for time in times]))


def _times(pulled):
    return [row.get("started_at") for row in pulled.rows]


@pytest.mark.parametrize("text", SPELLINGS)
def test_spelling(tmp_path, text):
    assert _times(named(_log(tmp_path, text))) == [SPELLINGS[text]]


def test_spellings_can_be_mixed(tmp_path):
    texts = [text for text in SPELLINGS if not text.startswith("3/")]
    assert _times(named(_log(tmp_path, *texts))) == [SPELLINGS[text] for text in texts]


@pytest.mark.parametrize("value", [FINE, FINE.replace(tzinfo=None), 1773518709125, 1773518709.125])
def test_parquet_types(tmp_path, value):
    assert _times(named(save(tmp_path / "log", as_parquet([{"sql": "select 1", "time": value}])))) == [FINE]


@pytest.mark.parametrize(("proof", "month"), [("13/02/2026", 2), ("02/13/2026", 1)])
def test_a_date_far_down_the_file_settles_day_and_month(tmp_path, monkeypatch, proof, month):
    monkeypatch.setattr(decoding, "CHUNK_BYTES", 100)
    assert _times(named(_log(tmp_path, *["01/02/2026 08:00"] * 20, proof)))[0].month == month


def test_day_and_month_are_never_guessed(tmp_path):
    log = _log(tmp_path, "01/02/2026 08:00", "03/03/2026 08:00")
    with pytest.raises(HarvesterError, match=r"01/02/2026 is ambiguous.*date_order"):
        named(log)
    assert _times(configured(log, date_order="mdy"))[0] == datetime(2026, 1, 2, 8, tzinfo=UTC)


def test_dates_in_both_orders_are_refused(tmp_path):
    with pytest.raises(HarvesterError, match=r"13/02/2026.*02/14/2026"):
        named(_log(tmp_path, "13/02/2026", "02/14/2026"))


def test_one_bad_time_makes_one_unreadable_row(tmp_path):
    rows = named(_log(tmp_path, "2026-03-14", "2026-02-30", "NA")).rows
    assert [(row["text"], row.get("problem")) for row in rows] == [
        ("select 1", None),
        ("select 1", "unreadable_row"),
        ("select 1", None),
    ]


def test_a_column_of_bad_times_is_refused(tmp_path):
    with pytest.raises(HarvesterError, match=r"row 2: the time `05:09\.1`"):
        named(_log(tmp_path, "05:09.1", "05:10.4"))


def test_an_ambiguous_zone_is_named_and_can_be_set(tmp_path):
    log = _log(tmp_path, "2026-03-15 04:05:09 CST", "2026-03-15 04:05:09")
    assert "CST were read as US Central" in named(log).notices[0].message
    pulled = configured(log, timezone="Asia/Shanghai")
    assert (_times(pulled), pulled.notices) == ([WHOLE, WHOLE], [])


@pytest.mark.parametrize("text", SPELLINGS)
def test_an_option_is_spelt_as_in_a_file(text):
    assert parse_time(text) == SPELLINGS[text]


@pytest.mark.parametrize(
    "text", ["2026-03-14 20:05 CST", "2026-03-14 25:00", "10.1.2", "2026-03-14 20:05 Mars"]
)
def test_an_option_that_is_in_doubt_is_refused(text):
    with pytest.raises(HarvesterError, match="Cannot read"):
        parse_time(text)


def test_the_flags_settle_what_is_ambiguous(tmp_path):
    log, lake = _log(tmp_path, "01/02/2026 08:00 CST"), tmp_path / "lake"
    assert "--date-order" in cli("harvest", log, "--lake", lake, expect=2).stderr
    assert "--timezone" in configured(log, date_order="dmy").notices[0].remedy
    cli("harvest", log, "--lake", lake, "--date-order", "dmy", "--timezone", "Asia/Shanghai", "--workers", 1)
    assert sql(lake, "SELECT strftime(started_at, '%Y-%m-%d %H:%M') FROM queries") == [("2026-02-01 00:00",)]
    assert "Set `timezone` on the source" in cli("harvest", "--timezone", "UTC", expect=2).stderr
