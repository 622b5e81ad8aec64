"""A server's log as syslog and Cloud Logging carry it."""

import json
import os
from datetime import UTC, datetime

import pytest

from tests.files.pulling import configured, named, save

LONG = "insert into t -- " + "é word " * 300 + "\nselect '" + "x" * 2000 + "'\n\n  from s"
WORK = [
    (7, "statement: begin"),
    (7, f"statement: {LONG}"),
    (8, "statement: select\n1"),
    (7, "statement: end"),
]
TEXTS = [message.removeprefix("statement: ") for _, message in WORK]


def _line(message):
    return "user=etl,db=shop LOG:  " + message.replace("\n", "\n\t")


def _chunks(message):
    """As the server's write_syslog divides it."""
    for line in _line(message).split("\n"):
        while line:
            size = len(line.encode()[:900].decode(errors="ignore"))
            if line[size:] and line[size] != " " and line.rfind(" ", 0, size) > 0:
                size = line.rfind(" ", 0, size)
            yield line[:size]
            line = line[size:]


def _syslog(header, numbers="[{seq}-{chunk}] ", tab="#011"):
    return [
        f"{header}{numbers}".format(pid=pid, seq=seq, chunk=chunk) + text.replace("\t", tab) + "\n"
        for seq, (pid, message) in enumerate(WORK, 3)
        for chunk, text in enumerate(_chunks(message), 1)
    ]


RSYSLOG = "2026-03-02T08:00:00+00:00 db1 postgres[{pid}]: "


@pytest.mark.parametrize(
    "lines",
    [
        _syslog(RSYSLOG),
        _syslog(RSYSLOG, numbers="[{chunk}] "),
        _syslog("Mar  2 08:00:00 db1 postgres[{pid}]: ", tab=" " * 8),
        _syslog("<134>1 2026-03-02T08:00:00Z db1 postgres {pid} - - ", tab="\t"),
        _syslog("2026-03-02T08:00:00+00:00 app[postgres.{pid}]: [RED] ", tab="\t"),
        [
            RSYSLOG.format(pid=pid) + "[4] " + _line(text).replace("\n\t", "#012#011") + "\n"
            for pid, text in WORK
        ],
        [RSYSLOG.format(pid=pid) + f"{line}\n" for pid, text in WORK for line in _line(text).split("\n")],
    ],
    ids=["rsyslog", "unnumbered", "journalctl", "rfc5424", "heroku", "unsplit", "stderr in the journal"],
)
def test_syslogs_chunks_are_joined_as_they_were(tmp_path, lines):
    path = save(tmp_path / "log", "".join(lines))
    os.utime(path, (datetime(2027, 1, 5, tzinfo=UTC).timestamp(),) * 2)
    pulled = named(path)
    assert pulled.texts == TEXTS
    assert {(row["started_at"], row["user_name"], row["session_id"]) for row in pulled.rows} == {
        (datetime(2026, 3, 2, 8, tzinfo=UTC), "etl", session) for session in "78"
    }
    assert ["no year" in notice.message for notice in pulled.notices] == [True] * lines[0].startswith("Mar")


def test_other_processes_and_programs_may_come_between_chunks(tmp_path):
    lines = _syslog(RSYSLOG)
    lines[3:3] = [lines.pop(-3), "2026-03-02T08:00:00+00:00 db1 sshd[9]: Accepted publickey\n"]
    pulled = named(save(tmp_path / "log", "".join(lines)))
    assert pulled.texts == TEXTS
    assert [notice.message.split(" in ")[0] for notice in pulled.notices] == ["Skipped 1 entry"]


@pytest.mark.parametrize("lost", [1, 3])
def test_a_message_that_lost_a_chunk_costs_only_itself(tmp_path, lost):
    lines = _syslog(RSYSLOG)
    del lines[lost]
    rows = named(save(tmp_path / "log", "".join(lines))).rows
    assert [row.get("text") or row["problem"] for row in rows] == [TEXTS[0], "unreadable_row", *TEXTS[2:]]


def test_a_syslog_is_read_on_from_where_it_stopped(tmp_path):
    lines = _syslog(RSYSLOG)
    first = configured(save(tmp_path / "log", "".join(lines[:-1])))
    second = configured(save(tmp_path / "log", "".join(lines)), cursor=first.cursor)
    assert (first.texts, second.texts) == (TEXTS[:-1], TEXTS[-1:])


def _entries():
    lines = [line for pid, text in WORK for line in f"[{pid}]: [1-1] {_line(text)}".split("\n")]
    return [
        {
            "insertId": f"s=a4;i={number + 14:x};b=85",
            "logName": "projects/acme/logs/cloudsql.googleapis.com%2Fpostgres.log",
            "timestamp": f"2026-03-02T08:00:00.{number // 2}Z",
            "textPayload": line,
        }
        for number, line in enumerate(lines)
    ]


@pytest.mark.parametrize(
    "contents",
    [
        json.dumps(_entries()[::-1], indent=2),
        "".join(json.dumps(entry) + "\n" for entry in _entries()[1::2] + _entries()[::2]),
    ],
    ids=["gcloud", "sink"],
)
def test_cloud_sqls_entries_are_read_in_the_order_of_their_times(tmp_path, contents):
    pulled = named(save(tmp_path / "log", contents))
    assert (pulled.texts, pulled.notices) == (TEXTS, [])
    assert pulled.rows[0]["started_at"] == datetime(2026, 3, 2, 8, tzinfo=UTC)


def test_cloud_sqls_audit_entries_are_joined_from_their_chunks(tmp_path):
    def entry(inner, text, chunk=1, of=1):
        request = {
            "@type": "type.googleapis.com/google.cloud.sql.audit.v1.PgAuditEntry",
            "parameter": "s3cret",
        }
        request |= {"auditClass": "WRITE", "command": "INSERT", "database": "shop", "user": "etl"}
        request |= {"databaseSessionId": 7, "statementId": 1, "substatementId": inner, "statement": text}
        request |= {"chunkIndex": str(chunk), "chunkCount": str(of)}
        return {"timestamp": "2026-03-02T08:00:00Z", "protoPayload": {"request": request}}

    other = {
        "timestamp": "2026-03-02T08:00:00Z",
        "protoPayload": {"methodName": "cloudsql.instances.connect"},
    }
    entries = [
        entry(1, 'le "s"', 2, 2),
        entry(1, "insert into t\ntab", 1, 2),
        entry(2, "insert into u"),
        other,
    ]
    pulled = named(save(tmp_path / "log", json.dumps(entries)))
    parent, child = pulled.rows
    assert (parent["text"], parent["database"]) == ('insert into t\ntable "s"', "shop")
    assert (child["text"], child["parent_id"]) == ("insert into u", parent["query_id"])
    assert "s3cret" not in repr(pulled.rows)
    assert "Skipped 1 entry" in pulled.notices[0].message


def test_cloudnativepgs_audit_records_are_read(tmp_path):
    audit = {"statement_id": "1", "substatement_id": "1", "class": "READ", "command": "SELECT"}
    record = {"log_time": "2026-03-02 08:00:00.1 UTC", "process_id": "7", "error_severity": "LOG"}
    record["audit"] = audit | {"statement": 'select "a", b', "parameter": "s3cret"}
    assert named(save(tmp_path / "log", json.dumps({"record": record}) + "\n")).texts == ['select "a", b']
